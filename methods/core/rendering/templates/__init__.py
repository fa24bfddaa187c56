"""Filling a prompt in its own syntax. A case's text is only ever a value."""
