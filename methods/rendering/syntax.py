"""A prompt file that an application parses must stay one that it can parse."""

import json
import tomllib
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

import yaml

from methods.core.template import VARIABLE
from methods.core.wording import one_line, shorten


def _yaml(text: str) -> object:
    # Nodes and not values: the application may have tags of its own, and aliases stay small.
    documents = list(yaml.compose_all(text, yaml.SafeLoader))
    return documents[0] if len(documents) == 1 else documents


READERS: Mapping[str, tuple[str, Callable[[str], object]]] = {
    ".json": ("JSON", json.loads),
    ".yaml": ("YAML", _yaml),
    ".yml": ("YAML", _yaml),
    ".toml": ("TOML", tomllib.loads),
}
UNREADABLE = (ValueError, yaml.YAMLError, RecursionError)


def syntax_problem(path: str, before: str, after: str) -> str | None:
    """How the change breaks the file. One that did not parse before is free text."""
    suffix = PurePosixPath(path).suffix.lower()
    if before == after or suffix not in READERS:
        return None
    language, read = READERS[suffix]
    try:
        old = read(VARIABLE.sub("0", before))
    except UNREADABLE:
        return None
    try:
        new = read(VARIABLE.sub("0", after))
    except UNREADABLE as error:
        return f"{path} is no longer valid {language} ({shorten(one_line(str(error)), 200)})"
    # Plain prose is valid YAML too.
    same_kind = type(new) is type(old) or not before.strip()
    return None if same_kind else f"{path} is no longer the same kind of {language} document"
