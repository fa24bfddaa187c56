"""Bundles that hold generated code: their interfaces, and how those are called."""
