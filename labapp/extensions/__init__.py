"""The pages, commands and hooks of one method or task each. Nothing imports them by name."""
