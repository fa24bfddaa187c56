"""The turns in a span's attributes, by OpenTelemetry's conventions or by OpenInference's."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from labapp.datasets.logs.calls import first, mapping, unpacked
from methods.core.canonical import Json

Attributes = Mapping[str, Json]

NUMBERED = re.compile(r"(\d{1,6})\.(?:message\.|message_content\.|tool_call\.|function\.)*(.+)")
LISTS = ("llm.input_messages", "llm.output_messages")
VARIABLES = "llm.prompt_template.variables"
NAMESPACES = re.compile(r"llm(\.prompt_template)?|(gen_ai|openinference|session|input|output).*")


def flattened(attributes: Attributes) -> dict[str, Json]:
    """With dotted names, as instrumentations write them. Phoenix exports them nested."""

    def leaves(name: str, value: Json) -> Iterator[tuple[str, Json]]:
        value = unpacked(value) if name in LISTS else value
        if isinstance(value, list) and name.startswith(LISTS):
            value = dict(enumerate(value))
        if isinstance(value, dict) and (name.startswith(LISTS) or NAMESPACES.fullmatch(name)):
            for key, inner in value.items():
                yield from leaves(f"{name}.{key}", inner)
        elif value not in (None, "", "__REDACTED__"):
            yield name, value

    return dict(leaf for pair in attributes.items() for leaf in leaves(*pair))


def template_variables(known: Attributes) -> dict[str, Json]:
    return mapping(known.get(VARIABLES))


def instructions(known: Attributes) -> list[Json]:
    """The system turn, which many instrumentations keep apart from the others."""
    if rules := known.get("gen_ai.system_instructions"):
        parts = unpacked(rules)
        return [{"role": "system", "parts": parts if isinstance(parts, list) else [rules]}]
    opening = _numbered(known, "llm.input_messages.").get(0, {})
    return [_turn(opening, "")] if opening.get("role") in ("system", "developer") else []


def input_turns(known: Attributes) -> list[Json]:
    turns = _numbered(known, "llm.input_messages.") or _numbered(known, "gen_ai.prompt.")
    # A span keeps 128 attributes by default. Some instrumentations count from 1.
    if turns and (min(turns) > 1 or max(turns) - min(turns) >= len(turns)):
        raise ValueError("some of its turns are missing from the span")
    if turns:
        return [_turn(turn, "user") for turn in turns.values()]
    prompts = unpacked(known.get("llm.prompts")) or [known.get("llm.prompts.0.prompt.text")]
    return [{"role": "user", "content": prompts[0]}] if prompts[0] else []


def output_turns(known: Attributes) -> list[Json]:
    turns = _numbered(known, "llm.output_messages.") or _numbered(known, "gen_ai.completion.")
    return [_turn(turn, "assistant") for turn in turns.values()] if 0 in turns else []


def _numbered(known: Attributes, prefix: str) -> dict[int, dict[str, Json]]:
    """From `gen_ai.prompt.0.role` and the like, in order."""
    found: dict[int, dict[str, Json]] = defaultdict(dict)
    for key, value in known.items():
        if key.startswith(prefix) and (place := NUMBERED.fullmatch(key, len(prefix))):
            found[int(place[1])][place[2]] = value
    return dict(sorted(found.items()))


def _turn(fields: dict[str, Json], role: str) -> Json:
    calls = list(_numbered(fields, "tool_calls.").values())
    if name := fields.get("function_call_name"):
        calls.append({"name": name, "arguments": fields.get("function_call_arguments_json")})
    parts = [
        {"type": "image_url", "image_url": url} if (url := first(p, "image.image.url")) else p
        for p in _numbered(fields, "contents.").values()
    ]
    return {"role": role, **fields, "content": parts or fields.get("content"), "tool_calls": calls}
