"""Logged requests as a table of cases."""
