"""Nested settings as a form needs them: one value at a time, by its path."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from methods.core.canonical import Json
from methods.core.settings import Loader

Path = tuple[str, ...]
Document = dict[str, Any]


def at(document: Json, path: Path) -> Json:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def put(document: Document, path: Path, value: Json) -> None:
    for key in path[:-1]:
        document = document.setdefault(key, {})
    document[path[-1]] = value


def remove(document: Document, path: Path) -> None:
    """And each section that this leaves empty."""
    if path[1:]:
        remove(document[path[0]], path[1:])
    if not path[1:] or not document[path[0]]:
        del document[path[0]]


def merged(first: Json, second: Json) -> Json:
    """Where both have a value, the first's."""
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second if first is None else first
    return {key: merged(first.get(key), second.get(key)) for key in first | second}


def clashes(first: Json, second: Json, path: Path = ()) -> Iterator[Path]:
    """Where merging would lose a value of the second."""
    if isinstance(first, dict) and isinstance(second, dict):
        for key in first.keys() & second.keys():
            yield from clashes(first[key], second[key], (*path, str(key)))
    elif second is not None and first != second:
        yield path


def comments_in(text: str) -> str:
    """Of valid YAML, each on a line of its own."""
    between, end = [], 0
    for token in yaml.scan(text, Loader):
        between.append(text[end : token.start_mark.index])
        end = max(end, token.end_mark.index)
    return "".join(f"{each.rstrip()}\n" for each in re.findall("#.*", "\n".join(between)))
