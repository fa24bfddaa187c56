"""The tools that one row offers, as JSON Schema."""

import re

from labapp.datasets.turns import parse_json
from methods.core.canonical import Json
from methods.core.cells import as_json
from methods.core.chat import Shape
from methods.core.errors import AssayError
from methods.core.strings.tools import MOST_TOOLS, shape_of

LIST_OF_TOOLS = re.compile(r"""\s*\[\s*\{(?=.*?["']name["']\s*:)""", re.DOTALL)
OTHER_TYPES = {
    "object": ("dict", "hashmap", "hashtable"),
    "array": ("list", "tuple", "arraylist", "queue", "stack"),
    "number": ("float", "double"),
    "integer": ("int", "long", "short", "byte", "bigint"),
    "string": ("str", "char", "any", ""),
    "boolean": ("bool",),
}
"""BFCL names types as Python, Java and JavaScript do, and providers refuse those names."""
JSON_TYPES = {name: kind for kind, names in OTHER_TYPES.items() for name in (kind, *names)}


def row_tools(cell: str) -> list[Json]:
    listed = parse_json(as_json(cell)) if cell.strip() else []
    if not isinstance(listed, list) or len(listed) > MOST_TOOLS:
        raise AssayError(f"its tools must be a list of up to {MOST_TOOLS} function definitions.")
    shapes = [shape_of(each, f"tool {number}") for number, each in enumerate(listed, 1)]
    if len({shape.name for shape in shapes}) < len(shapes):
        raise AssayError("two of its tools have one name.")
    return [_definition(shape) for shape in shapes]


def _definition(shape: Shape) -> Json:
    try:
        schema = _with_json_types(shape.schema)
    except RecursionError:
        raise AssayError(f"the tool {shape.name} is nested too many levels deep.") from None
    said = {"name": shape.name, "description": shape.description, "parameters": schema}
    return said | {"strict": True} if shape.strict else said


def _with_json_types(schema: Json) -> Json:
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = JSON_TYPES.get(kind.lower(), kind)
    if "items" in schema:
        schema["items"] = _with_json_types(schema["items"])
    if isinstance(members := schema.get("properties"), dict):
        schema["properties"] = {name: _with_json_types(each) for name, each in members.items()}
    return schema
