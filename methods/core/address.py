"""Addresses: `prompts.py#SYSTEM` names one string inside a file."""

import re
from pathlib import PurePosixPath

# Only after these suffixes, since any other file may have a # in its name.
ADDRESS = re.compile(
    r"(?is)(.*?\.(?:pyi?|[cm]?[jt]s|[jt]sx|ya?ml|json|toml|prompty?|md(?=#description\Z)))#(.*)"
)


def split_address(path: str) -> tuple[str, str | None]:
    """The file, and the name inside it. None stands for the whole file."""
    found = ADDRESS.fullmatch(path)
    return (found[1], found[2]) if found else (path, None)


def file_of(path: str) -> str:
    return split_address(path)[0]


def is_address(path: str) -> bool:
    return split_address(path)[1] is not None


def suffix_of(path: str) -> str:
    return PurePosixPath(file_of(path)).suffix.lower()
