"""Checking JSON against a user's schema, with a time limit on the schema's patterns."""

import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any

from methods.core.canonical import Json
from methods.core.scoring import patterns
from methods.core.wording import shorten

Search = Callable[[str, str], object]
MODULES_THAT_SEARCH = ("_keywords", "_legacy_keywords", "_utils")
_search: ContextVar[Search] = ContextVar("search", default=re.search)


class _Re:
    """Stands in for `re` inside jsonschema. For the library's other callers, nothing changes."""

    def search(self, pattern: str, text: str) -> object:
        return _search.get()(pattern, text)

    def __getattr__(self, name: str) -> Any:
        return getattr(re, name)


@cache
def _take_over_searching() -> None:
    # Overriding keywords is not enough: a `$ref` to a schema with `$schema` drops the overrides.
    for name in MODULES_THAT_SEARCH:
        vars(import_module(f"jsonschema.{name}"))["re"] = _Re()


def schema_errors(schema: Json, document: Json, version: int) -> list[str]:
    """`version` is the scorer's."""
    from jsonschema.validators import validator_for
    from referencing import Registry

    _take_over_searching()
    # With an empty registry, a $ref to a URL is an error and never a request.
    errors = validator_for(schema)(schema, registry=Registry()).iter_errors(document)
    token = _search.set(patterns.occurs if version > 2 else patterns.occurs_by_re)
    try:
        return [f"{error.json_path}: {shorten(error.message, 200)}" for error in errors]
    finally:
        _search.reset(token)


def _references(schema: Json) -> Iterator[str]:
    if isinstance(schema, dict) and isinstance(schema.get("$ref"), str):
        yield schema["$ref"]
    if isinstance(schema, dict | list):
        for member in schema.values() if isinstance(schema, dict) else schema:
            yield from _references(member)


def sound_schema(schema: dict[str, Json]) -> dict[str, Json]:
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        validator_for(schema).check_schema(schema)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON schema: {error.message}") from None
    except Unresolvable:
        raise ValueError(f"{reference!r} does not point into the schema itself") from None
    return schema
