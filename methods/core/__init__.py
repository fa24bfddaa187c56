"""The library that methods are built on: bundles, cases, messages, steps and scorers."""
