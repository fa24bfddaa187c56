"""Calling models and applications. Start at exchange.py, which makes one call."""
