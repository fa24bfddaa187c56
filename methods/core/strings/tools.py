"""A file of function definitions, as any of the three APIs takes them."""

import json
import re
from collections.abc import Iterator, Sequence

from methods.core.address import is_address, suffix_of
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.chat import Shape
from methods.core.errors import AssayError
from methods.core.form import Tools
from methods.core.records import decode
from methods.core.settings import read_yaml
from methods.core.strings.document import pointer

MOST_TOOLS = 128
NAME = re.compile(r"[\w.-]{1,128}", re.ASCII)
VALUES = {"const", "default", "enum", "examples", "input_examples"}
"""A `description` under one of these is data."""
BY_NAME = {"properties", "patternProperties", "$defs", "definitions"}


def read_tools(file: str, data: bytes) -> tuple[Tools, list[str]]:
    """Also the address of each description."""
    if is_address(file) or suffix_of(file) not in (".json", ".yaml", ".yml"):
        raise AssayError(f"tools: {file} is not a whole JSON or YAML file.")
    text = decode(file, data)
    try:
        listed = json.loads(text) if suffix_of(file) == ".json" else read_yaml(text, file)
        listed = json.loads(json.dumps(listed, allow_nan=False))  # Parts that YAML shares part.
        places = dict(_described(listed))
    except (ValueError, RecursionError) as error:
        raise AssayError(f"{file} is not valid JSON: {error}.") from None
    if not isinstance(listed, list) or not 0 < len(listed) <= MOST_TOOLS:
        raise AssayError(f"{file} must hold a list of 1 to {MOST_TOOLS} function definitions.")
    names = [shape_of(each, f"{file}, tool {n}").name for n, each in enumerate(listed, 1)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise AssayError(f"{file} defines {twice[0]} twice.")
    for holder in places.values():
        holder["description"] = ""
    return Tools(file=file, outline=json.dumps(listed)), [f"{file}#{place}" for place in places]


def definitions_of(bundle: Bundle) -> list[Json]:
    """The file's list, with the bundle's descriptions."""
    if not bundle.tools:
        return []
    listed: list[Json] = json.loads(bundle.tools.outline)
    for place, holder in _described(listed):
        holder["description"] = bundle.text(f"{bundle.tools.file}#{place}")
    return listed


def shapes_of(bundle: Bundle) -> list[Shape]:
    return [shape_of(each, "A tool") for each in definitions_of(bundle)]


def offered(shared: Sequence[Shape], of_the_case: Sequence[Json]) -> list[Shape]:
    """Where both have a tool, the bundle's is sent, since its description is what is tested."""
    names, own = {tool.name for tool in shared}, [shape_of(each, "A tool") for each in of_the_case]
    return [*shared, *(tool for tool in own if tool.name not in names)]


def shape_of(written: Json, place: str) -> Shape:
    if not isinstance(written, dict) or written.get("type", "function") != "function":
        raise AssayError(f"{place} is not a function, and Assay sends no other kind.")
    function = written.get("function", written)
    if not isinstance(function, dict) or not NAME.fullmatch(str(function.get("name") or "")):
        raise AssayError(f"{place} needs a `name` of letters, digits, _ and -.")
    schema = function.get("parameters") or function.get("input_schema")
    schema, said = schema or {"type": "object", "properties": {}}, function.get("description") or ""
    if not isinstance(schema, dict) or not isinstance(said, str):
        raise AssayError(
            f"{place}: its parameters must be a JSON schema, and its description text."
        )
    return Shape(str(function["name"]), schema, said, function.get("strict") is True)


def _described(value: Json, place: str = "", by_name: bool = False) -> Iterator[tuple[str, Json]]:
    """Each description's pointer, with the object that holds it."""
    if isinstance(value, list):
        for number, item in enumerate(value):
            yield from _described(item, pointer(place, number))
    elif isinstance(value, dict):
        if isinstance(value.get("description"), str):
            yield pointer(place, "description"), value
        for key, item in value.items():
            if by_name or key not in VALUES:
                yield from _described(item, pointer(place, key), not by_name and key in BY_NAME)
