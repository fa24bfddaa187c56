"""The values that everything else is made of: bundles, cases, messages, steps and errors."""
