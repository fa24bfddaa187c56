"""Turns as frameworks and APIs spell them, rewritten in the form of Chat Completions."""

import json
import re
from collections.abc import Iterator, Sequence

from labapp.datasets.logs.calls import first, mapping, unpacked
from labapp.dialects.common import content_of, without_nulls
from methods.core.canonical import Json

# The kinds of part, in OpenTelemetry, Vercel's AI SDK, Anthropic, Gemini and Bedrock.
CALLS = {"tool_call", "tool-call", "tool_use", "function_call", "functionCall", "toolUse"}
RESULTS = {
    *("tool_call_response", "tool-result", "tool_result"),
    *("function_response", "functionResponse", "toolResult"),
}
BLOBS = {"blob", "uri", "inline_data", "inlineData"}
TEXTS = {"text", "input_text", "output_text"}
REASONING = re.compile(r"(?i)reasoning|thinking")
NAMED_BY_KEY = {"text", "reasoningContent", "file_data", "fileData", *CALLS, *RESULTS, *BLOBS}
"""Gemini's and Bedrock's parts have no `type`."""
# The fields of a call and of its result.
CALL_IDS = ("tool_use_id", "toolCallId", "toolUseId", "id")
ARGUMENTS = ("arguments", "args", "input")
RESULT_VALUES = ("response", "result", "output", "content")

LANGCHAIN_TYPE = re.compile(r"(?i)(human|ai|system|tool|function)(message(chunk)?)?")
OF_A_TURN = {"content", "parts", "tool_calls", "function_call"}
OF_A_DEFINITION = {"function", "parameters", "input_schema", "function_declarations", "toolSpec"}


def is_turn(logged: Json) -> bool:
    turn = _opened(logged) if isinstance(logged, dict) else {}
    return bool(turn.get("role") and turn.keys() & OF_A_TURN)


def is_part(logged: Json) -> bool:
    kind = str(_typed(logged).get("type")) if isinstance(logged, dict) else ""
    return kind in TEXTS | CALLS | RESULTS or bool(REASONING.search(kind))


def calls_in_text(turn: Json) -> list[Json]:
    """Koog logs a call as the JSON text of a turn."""
    listed = unpacked(turn.get("content"))
    if turn.get("role") not in ("assistant", "tool") or not isinstance(listed, list):
        return []
    are_calls = all("arguments" in mapping(mapping(each).get("function")) for each in listed)
    return listed if are_calls and not turn.get("tool_call_id") else []


def chat_turns(logged: Sequence[Json]) -> list[Json]:
    turns: list[Json] = []
    waiting: list[Json] = []
    for turn in (each for whole in logged for each in _split(_opened(whole))):
        # LangChain.js gives a result the name of its tool as a role.
        if turn["role"] not in ("user", "assistant", "system"):
            names = (turn["role"], turn.get("name"))
            named = [call for call in waiting if call["function"]["name"] in names]
            if named and not turn.get("tool_call_id"):
                turn |= {"role": "tool", "tool_call_id": named[0]["id"]}
                waiting.remove(named[0])
        waiting = list(turn.get("tool_calls") or waiting)
        turns.append(turn)
    return turns


def _opened(turn: dict[str, Json]) -> dict[str, Json]:
    """With what LangChain keeps further in, and a role where the format only implies one."""
    if turn.get("lc") and isinstance(turn.get("id"), list):
        turn = {**mapping(turn.get("kwargs")), "type": turn["id"][-1]}
    extra = mapping(turn.get("additional_kwargs"))
    turn = extra | {key: value for key, value in turn.items() if value or key not in extra}
    if kind := LANGCHAIN_TYPE.fullmatch(str(turn.get("type"))):
        return {"role": kind[1].lower(), **mapping(turn.get("data")), **turn}
    return {"role": "user", **turn} if "parts" in turn else turn


def _split(turn: dict[str, Json]) -> Iterator[dict[str, Json]]:
    """Each result that it holds, and then the rest of it."""
    role = "tool" if turn.get("role") == "function" else turn.get("role")
    content = turn["parts"] if "parts" in turn else turn.get("content")
    if calls := calls_in_text(turn):
        yield {"role": "assistant", "tool_calls": [*map(_call, calls)]}
        return
    is_offer = isinstance(content, dict) and content.keys() & OF_A_DEFINITION
    if role == "tool" and is_offer and not turn.get("tool_call_id"):
        return  # Langfuse lists the tools that LangChain offered as turns.
    listed = content if isinstance(content, list) else []
    parts = [_typed(each) for each in listed if isinstance(each, dict) or "parts" in turn]
    results = [part for part in parts if part.get("type") in RESULTS]
    yield from map(_result, results)
    calls = unpacked(turn.get("tool_calls")) or [p for p in parts if p.get("type") in CALLS]
    calls = calls or [*filter(None, [turn.get("function_call")])]
    if role == "tool" and not results and "parts" not in turn:
        content = _value(content)
    elif len(parts) == len(listed) > 0 and all("type" in part for part in parts):
        content = [_said(part) for part in parts if _is_said(part)]
        if not content and not calls:
            return
    yield {
        "role": role,
        "content": content,
        "name": turn.get("name"),
        "tool_calls": [*map(_call, calls)],
        "tool_call_id": turn.get("id") if "event.name" in turn else turn.get("tool_call_id"),
    }


def _typed(part: str | dict[str, Json]) -> dict[str, Json]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if "type" in (part := without_nulls(part)):
        return part
    if part.get("thought") is True:
        return {"type": "reasoning"}
    if "toolName" in part:
        return {"type": "tool-call", **part}
    keys = [key for key in part if not key.startswith("thought")]
    if len(keys) != 1 or keys[0] not in NAMED_BY_KEY:
        return part
    return {"type": keys[0], **(inner if isinstance(inner := part[keys[0]], dict) else part)}


def _is_said(part: Json) -> bool:
    return part["type"] not in CALLS | RESULTS and not REASONING.search(part["type"])


def _said(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part.get("text", part.get("content", ""))}
    if "@@@langfuseMedia:" in str(part):
        raise ValueError("its image or file is kept in Langfuse, and is not in the export")
    media = first(part, "mime_type", "mimeType")
    if part["type"] in BLOBS and str(part.get("modality") or media).startswith("image"):
        url = part.get("uri") or f"data:{media};base64,{first(part, 'content', 'data')}"
        return {"type": "image_url", "image_url": url}
    if part["type"] == "image" and "image" in part:
        return {"type": "image_url", "image_url": part["image"]}
    return content_of([part])[0] if part["type"] in ("image", "input_image") else part


def _id(part: Json) -> str | None:
    return str(found) if (found := first(part, *CALL_IDS)) else None


def _call(logged: Json) -> Json:
    function = logged.get("function") or logged
    name, arguments = first(function, "name", "toolName"), first(function, *ARGUMENTS)
    return {"id": _id(logged), "function": {"name": name, "arguments": arguments}}


def _result(part: Json) -> dict[str, Json]:
    value = next((part[key] for key in RESULT_VALUES if key in part), None)
    if part["type"] == "tool-result" and mapping(value).keys() == {"type", "value"}:
        value = mapping(value)["value"]
    return {"role": "tool", "tool_call_id": _id(part), "content": _value(value)}


def _value(result: Json) -> Json:
    """A tool's data may have a field named `type` too, and is then no list of parts."""
    if not isinstance(result, list) or not result:
        return result
    parts = [_typed(each) if isinstance(each, dict) else {} for each in result]
    if all(str(part.get("type")) in {"image", "image_url", *TEXTS} for part in parts):
        return [*map(_said, parts)]
    return json.dumps(result, ensure_ascii=False)
