"""Assay's methods and all that they stand on. Plain Python: nothing here knows of the database."""

from methods.released import OldPaths, forward

OldPaths(__file__).install()

# Released under this package's name, and now documented under `assay`.
__getattr__ = forward(
    {name: f"assay:{name}" for name in ("InterfaceError", "Prompt", "open_prompt")}
)
__all__ = ["InterfaceError", "Prompt", "open_prompt"]  # noqa: F822
