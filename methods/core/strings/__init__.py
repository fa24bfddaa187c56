"""Strings inside code and configuration, read and written without running anything."""
