"""A model's limits, which hold across all runs and workers."""
