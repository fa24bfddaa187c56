"""The dashboard. Its views are thin, and call what the API and the commands call."""
