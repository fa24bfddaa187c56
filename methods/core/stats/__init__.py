"""The interval, the decision rule and the guardrails."""
