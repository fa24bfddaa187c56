"""Modules for the process that runs generated code. They use the standard library alone."""
