"""An application's own settings, in each API's words. One that an API lacks is refused."""

from collections.abc import Callable, Mapping

from labapp.dialects.common import Body
from labapp.dialects.spec import Api, ModelSpec
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.request_settings import OF_TOOLS, RequestSettings

Fields = dict[str, Json]
REPLACES = {
    "temperature": "temperature",
    "max_tokens": "max_output_tokens",
    "response_format": "json_schema",
    "tool_choice": "tools",
}
"""The registered model's setting that each one settles."""


def with_cap(model: ModelSpec, settings: RequestSettings | None) -> ModelSpec:
    if not settings or not settings.max_tokens:
        return model
    generation = model.generation.model_copy(update={"max_output_tokens": settings.max_tokens})
    return model.model_copy(update={"generation": generation})


def with_stated(body: Body, model: ModelSpec, settings: RequestSettings | None) -> Fields:
    """The body, with those settings laid over it. The cap is `with_cap`'s."""
    fields, api = dict(body), model.generation.api
    for name, value in settings.written().items() if settings else ():
        found = {} if name == "max_tokens" else WORDS[api](name, value)
        if found is None or (name in OF_TOOLS and not model.generation.tools):
            why = f"the {api} API has no such setting" if found is None else "it has no tools"
            raise AssayError(f"request.{name} cannot be sent to {model.name}: {why}.")
        for key, new in found.items():
            # An object may hold several settings, unless it is this setting itself.
            shared = key != name and isinstance(fields.get(key), dict)
            fields[key] = fields[key] | new if shared else new
    if isinstance(choice := fields.get("tool_choice"), dict):
        choice.setdefault("type", "auto")
    return fields


def _for_responses(name: str, value: Json) -> Fields | None:
    match name:
        case "response_format":
            return {"text": {"format": {"type": value["type"], **value.get("json_schema", {})}}}
        case "reasoning_effort":
            return {"reasoning": {"effort": value}}
        case "tool_choice" if isinstance(value, dict):
            return {name: {"type": "function", **value["function"]}}
        case "temperature" | "top_p" | "tool_choice" | "parallel_tool_calls":
            return {name: value}
    return None


def _for_messages(name: str, value: Json) -> Fields | None:
    match name, value:
        case "response_format", {"type": "text"}:
            return {}
        case "response_format", {"json_schema": {"schema": schema}}:
            return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
        case "reasoning_effort", _:
            return {"output_config": {"effort": value}}
        case "stop", _:
            return {"stop_sequences": value}
        case "tool_choice", {"function": function}:
            return {name: {"type": "tool", **function}}
        case "tool_choice", _:
            return {name: {"type": "any" if value == "required" else value}}
        case "parallel_tool_calls", _:
            return {"tool_choice": {"disable_parallel_tool_use": not value}}
        case "temperature" | "top_p" | "top_k", _:
            return {name: value}
    return None


WORDS: Mapping[Api, Callable[[str, Json], Fields | None]] = {
    "chat": lambda name, value: {name: value},
    "responses": _for_responses,
    "messages": _for_messages,
}
