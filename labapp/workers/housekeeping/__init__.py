"""Removing the bytes of what was erased or deleted, and never those that something needs."""
