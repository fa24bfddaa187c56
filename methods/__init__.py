"""Assay's methods and all that they stand on. Plain Python: nothing here knows of the database."""

from methods.released import OldPaths, forward

OldPaths(__file__).install()

# Released here, and now documented under `assay`.
__all__ = ["InterfaceError", "Prompt", "open_prompt"]
__getattr__ = forward({name: f"assay:{name}" for name in __all__})
