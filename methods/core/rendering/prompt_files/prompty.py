"""Prompty's front matter. Version 1 has `model.parameters`, and version 2 `model.options`."""

from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.rendering.prompt_files.header import Header, as_request, section

TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object")}
TYPES["float"] = "number"


def read_prompty(fields: dict[str, Json]) -> Header:
    model = fields.get("model")
    model = {"id": model} if isinstance(model, str) else section(fields, "model")
    options = dict(section(model, "options"))
    extra = section(options, "additionalProperties")
    options.pop("additionalProperties", None)
    settings = as_request(section(model, "parameters")) | as_request(extra) | as_request(options)
    # The first version's `outputs`, which have a `type`, only describe the reply.
    if outputs := [each for each in _properties(fields.get("outputs")) if "kind" in each]:
        named = {"name": "structured_output", "strict": True, "schema": _object(outputs)}
        settings["response_format"] = {"type": "json_schema", "json_schema": named}
    inputs = _properties(fields.get("inputs"))
    untested = {
        "model": {k: v for k, v in model.items() if k not in ("parameters", "options")},
        "tools": fields.get("tools") or settings.get("tools"),
        "template": fields.get("template"),
        "base": fields.get("base"),
        "default": {each["name"]: each["default"] for each in inputs if "default" in each},
    }
    if fields.get("base"):
        settings["base"] = fields["base"]  # Another file's settings, which Assay has not read.
    for each in inputs:
        if each.get("kind") in ("image", "file", "audio"):
            settings[f"the {each['kind']} input {each['name']}"] = True
    settings.pop("tools", None)
    threads = frozenset(str(each["name"]) for each in inputs if each.get("kind") == "thread")
    return Header(settings, untested, threads)


def _properties(written: Json) -> list[dict[str, Json]]:
    """From a list, or from a mapping by name, in which a bare value is a default."""
    if isinstance(written, dict):
        written = [
            {"name": name, **(each if isinstance(each, dict) else {"default": each})}
            for name, each in written.items()
        ]
    listed = written or []
    if not isinstance(listed, list) or not all(isinstance(p, dict) and "name" in p for p in listed):
        raise AssayError("each of its inputs and outputs needs a `name`")
    return listed


def _object(properties: list[dict[str, Json]]) -> dict[str, Json]:
    """In strict mode every property is required, and an optional one may be null."""
    members = {each["name"]: _schema(each, not each.get("required")) for each in properties}
    required = {"required": list(members)} if members else {}
    return {"type": "object", "properties": members, "additionalProperties": False, **required}


def _schema(written: Json, is_optional: bool = False) -> dict[str, Json]:
    if not isinstance(written, dict) or str(written.get("kind")) not in TYPES:
        raise AssayError(f"an output's `kind` must be one of {', '.join(TYPES)}")
    schema: dict[str, Json] = {"type": TYPES[written["kind"]]}
    if written.get("description"):
        schema["description"] = written["description"]
    if isinstance(values := written.get("enumValues"), list) and values:
        schema["enum"] = values
    if written["kind"] == "array":
        schema["items"] = _schema(written.get("items") or {"kind": "string"})
    if written["kind"] == "object":
        schema |= _object(_properties(written.get("properties")))
    if is_optional or written.get("nullable"):
        schema["type"] = [schema["type"], "null"]
        if None not in schema.get("enum", [None]):
            schema["enum"] = [*schema["enum"], None]
    return schema
