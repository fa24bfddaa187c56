"""A run as it is stored, with its candidates and trials."""
