"""Dotprompt's front matter, with its output schema in Picoschema or JSON Schema."""

import re

from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.rendering.prompt_files.header import Header, as_request, section

SCALARS = ("string", "integer", "number", "boolean", "null")
MEMBER = re.compile(r"(?s)([^(]*?)(\?)?(?:\((array|object|enum)(?:, *(.*))?\))?")


def read_dotprompt(fields: dict[str, Json]) -> Header:
    settings = as_request({"toolChoice": fields.get("toolChoice"), **section(fields, "config")})
    if output := section(fields, "output"):
        settings |= as_request({"response_format": _response_format(output)})
    untested = {
        "model": [fields.get("model"), settings.pop("version", None)],
        "tools": fields.get("tools"),
        "default": section(fields, "input").get("default"),
    }
    return Header(settings, untested)


def _response_format(output: dict[str, Json]) -> Json:
    """As Genkit sends it to Chat Completions. What cannot be read comes back as it was written."""
    schema = output.get("schema")
    match output.get("format") or ("json" if schema else "text"):
        case "text":
            return None
        case "json" if not schema:
            return {"type": "json_object"}
        case "json":
            try:
                named = {"name": "output", "schema": _schema(schema)}
            except AssayError:
                return output  # Such as the name of a schema that the application defines.
            return {"type": "json_schema", "json_schema": named}
    return output


def _schema(written: Json) -> dict[str, Json]:
    if isinstance(written, dict) and written.get("type") in (*SCALARS, "any", "object", "array"):
        return written
    if isinstance(written, dict) and isinstance(written.get("properties"), dict):
        return {**written, "type": "object"}
    return _picoschema(written)


def _picoschema(written: Json) -> dict[str, Json]:
    if isinstance(written, dict):
        return _object(written)
    kind, _, description = str(written).partition(",")
    if kind not in (*SCALARS, "any"):
        raise AssayError(f"{kind} is not a type of Picoschema")
    schema = {"type": kind if kind != "any" else "", "description": description.lstrip(" ")}
    return {key: value for key, value in schema.items() if value}


def _object(written: dict[str, Json]) -> dict[str, Json]:
    properties, required = {}, []
    for key, value in written.items():
        if key == "(*)":
            continue
        if not (found := MEMBER.fullmatch(str(key))):
            raise AssayError(f"{key} is not a property of Picoschema")
        name, optional, kind, description = found.groups()
        properties[name] = _member(kind, value, bool(optional))
        if description:
            properties[name]["description"] = description
        if not optional:
            required.append(name)
    schema: dict[str, Json] = {"type": "object", "properties": properties, "required": required}
    if not required:
        del schema["required"]
    others = _picoschema(written["(*)"]) if "(*)" in written else False
    return schema | {"additionalProperties": others}


def _member(kind: str | None, value: Json, is_optional: bool) -> dict[str, Json]:
    if kind == "enum":
        if not isinstance(value, list):
            raise AssayError("an enum is a list")
        return {"enum": [*value, None] if is_optional and None not in value else value}
    schema = _picoschema(value)
    if kind == "array":
        schema = {"type": "array", "items": schema}
    if is_optional and "type" in schema:
        schema["type"] = [schema["type"], "null"]
    return schema
