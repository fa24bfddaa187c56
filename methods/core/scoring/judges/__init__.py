"""Rubrics, the judge that applies them, and the test that a judge must pass first."""
