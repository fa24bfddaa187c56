"""One logged call, and reading its request and reply in any of the three APIs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from labapp.dialects import messages, responses
from methods.core.canonical import Json
from methods.core.chat import user

SESSION_KEYS = ("session_id", "sessionid", "session", "conversation_id", "thread_id")
ANTHROPIC_BLOCKS = {"tool_use", "tool_result", "image", "thinking"}
LONGEST_LABEL = 200


@dataclass(frozen=True)
class Call:
    request: Json
    """A request's body, its list of turns, or the user's words."""
    reply: Json = None
    session: str = ""
    labels: Mapping[str, Json] = field(default_factory=dict)
    """What else is known of it, such as its model. Each becomes a column."""


def unpacked(value: Json) -> Json:
    """Logs keep JSON inside text, some of them twice over."""
    while isinstance(value, str) and value.lstrip()[:1] in ("[", "{", '"'):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            break
    return value


def mapping(value: Json) -> dict[str, Json]:
    return value if isinstance(value := unpacked(value), dict) else {}


def first(record: Mapping[str, Json], *keys: str) -> Json:
    return next((record[key] for key in keys if record.get(key)), None)


def session_in(*records: Mapping[str, Json]) -> str:
    folded = ({key.casefold(): value for key, value in each.items()} for each in records)
    return str(next(filter(None, (first(each, *SESSION_KEYS) for each in folded)), ""))


def metadata_labels(metadata: Mapping[str, Json]) -> dict[str, Json]:
    plain = {k: v for k, v in metadata.items() if isinstance(v, str | int | float)}
    return {f"metadata.{k.casefold()}": v for k, v in plain.items() if len(str(v)) <= LONGEST_LABEL}


def request_turns(request: Json) -> list[Json]:
    """In the form of Chat Completions."""
    body = request if isinstance(request, dict) else {"messages": request}
    if body.get("previous_response_id"):
        raise ValueError("its earlier turns are kept at the provider")
    if mapping(body.get("prompt")).get("variables"):
        raise ValueError("its variables go into a prompt that is kept at the provider")
    turns = first(body, "messages", "input")
    turns = [user(turns)] if isinstance(turns, str) else turns
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise ValueError("it has no list of turns")
    if rules := first(body, "system", "instructions"):
        turns = [{"role": "system", "content": rules}, *turns]
    parts = [p for turn in turns if isinstance(turn.get("content"), list) for p in turn["content"]]
    kinds = {str(each.get("type")) for each in (*turns, *parts) if isinstance(each, dict)}
    if unsent := kinds & {"input_file", "input_audio", "document"}:
        raise ValueError(f"it has a part of type {min(unsent)}")
    if kinds & ANTHROPIC_BLOCKS:
        return [*messages.conversation({"messages": [*map(_in_blocks, turns)]})]
    if kinds & {"function_call", "input_image", "reasoning"}:
        return [*responses.conversation({"input": [{"type": "message"} | t for t in turns]})]
    return turns


def _in_blocks(turn: Json) -> Json:
    text = turn["content"]
    return turn | {"content": [{"type": "text", "text": text}]} if isinstance(text, str) else turn


def reply_turn(reply: Json) -> Json:
    """The assistant's turn in a response, whole or in part. Anything else is its own text."""
    if isinstance(reply, dict):
        if choices := reply.get("choices"):
            return {"role": "assistant"} | choices[0]["message"]
        if "body" in reply or "output" in reply:
            return reply_turn(unpacked(first(reply, "body", "output")))
        if reply.get("error"):
            return None
        reply = [reply] if reply.get("role") else reply
    if (
        isinstance(reply, list)
        and reply
        and all(mapping(r).keys() & {"role", "type"} for r in reply)
    ):
        return request_turns(reply)[-1]
    return None if reply is None else {"role": "assistant", "content": reply}
