"""Front matter, in the terms that Prompty and Dotprompt share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from methods.core.canonical import Json
from methods.core.errors import AssayError

REQUEST_NAMES = {
    "maxOutputTokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "topP": "top_p",
    "topK": "top_k",
    "stopSequences": "stop",
    "frequencyPenalty": "frequency_penalty",
    "presencePenalty": "presence_penalty",
    "reasoningEffort": "reasoning_effort",
    "allowMultipleToolCalls": "parallel_tool_calls",
    "toolChoice": "tool_choice",
}


@dataclass(frozen=True)
class Header:
    settings: Mapping[str, Json] = field(default_factory=dict)
    """By their names in a protocol's `request`, and not yet checked."""
    untested: Mapping[str, Json] = field(default_factory=dict)
    """What the runtime acts on and a trial does not, such as the model's name."""
    threads: frozenset[str] = frozenset()
    """The inputs that are lists of turns."""


def section(parent: Json, key: str) -> dict[str, Json]:
    value = parent.get(key) or {}
    if not isinstance(value, dict):
        raise AssayError(f"`{key}` is not a mapping that Assay can read")
    return value


def as_request(settings: Mapping[str, Json]) -> dict[str, Json]:
    return {REQUEST_NAMES.get(k, k): value for k, value in settings.items() if value is not None}
