"""Finding the turns in a logged request, and the assistant's turn in a logged response."""

import json
import re

from labapp.datasets.logs import attributes
from labapp.datasets.logs.calls import Call, first, mapping, unpacked
from labapp.datasets.logs.frameworks import calls_in_text, chat_turns, is_part, is_turn
from labapp.datasets.logs.printed import agno_turn, transcript_turns
from labapp.dialects import responses
from methods.core.canonical import Json
from methods.core.chat import assistant, user
from methods.core.form import ROLES

NOT_LOGGED = "its turns were not logged"
AT_THE_PROVIDER = "its earlier turns are kept at the provider"
TURNS = ("messages", "input", "contents", "prompt")
RULES = ("system", "instructions", "system_instruction", "systemInstruction", "systeminstruction")
JSON_OF_TURNS = re.compile(r'(?s)\s*[\[{]\s*[\[{"].*?"role"\s*:')
RESPONSES_ITEM = re.compile(r"reasoning|item_reference|\w+_call(_output)?")
UNSENT_PARTS = {"input_file", "input_audio", "document"}


def request_turns(call: Call) -> list[Json]:
    """In the form of Chat Completions. A ValueError says why the request cannot be a case."""
    if call.problem:
        raise ValueError(call.problem)
    body = call.request if isinstance(call.request, dict) else {}
    body = mapping(body.get("kwargs")) or body  # Of a function that was traced.
    if body.get("previous_response_id"):
        raise ValueError(AT_THE_PROVIDER)
    if mapping(body.get("prompt")).get("variables"):
        raise ValueError("its variables go into a prompt that is kept at the provider")
    given = first(body, *TURNS) or call.request
    logged = _listed(given) or attributes.input_turns(call.attributes)
    if not logged and isinstance(given, str) and given.strip():
        if not body and JSON_OF_TURNS.match(given):
            raise ValueError("its turns are not valid JSON, as when a log cuts them short")
        logged = [user(given)] if body else transcript_turns(given)
    if not logged:
        raise ValueError("it has no turns in a form that Assay knows" if given else NOT_LOGGED)
    turns = _converted(logged)
    roles = {turn["role"] for turn in turns}
    if not roles & {"system", "developer"}:
        turns = [*chat_turns(_rules(body) or attributes.instructions(call.attributes)), *turns]
    if "tool" in roles and turns[0]["role"] in ("tool", "assistant") and "user" not in roles:
        raise ValueError("it has a tool's result without the question that led to it")
    return turns


def _listed(given: Json) -> list[Json]:
    """Empty if it is neither a turn nor a list of them."""
    listed = [*map(agno_turn, given)] if isinstance(given, list) else [given]
    if len(listed) == 1 and isinstance(listed[0], list):  # LangChain's batch of one.
        listed = listed[0]
    if all(is_turn(each) or _is_item(each) or _is_bare(each) for each in listed):
        return listed
    return [{"role": "user", "parts": listed}] if all(map(is_part, listed)) else []


def _is_item(logged: Json) -> bool:
    """Of the Responses API, and no message."""
    is_typed = isinstance(logged, dict) and RESPONSES_ITEM.fullmatch(str(logged.get("type")))
    return bool(is_typed and logged.keys() & {"id", "call_id", "summary"})


def _is_bare(logged: Json) -> bool:
    """A turn with no content."""
    return isinstance(logged, dict) and logged.get("role") in (*ROLES, "tool")


def _rules(body: dict[str, Json]) -> list[Json]:
    if not (rules := first(body, *RULES) or first(mapping(body.get("config")), *RULES)):
        return []
    parts = mapping(rules).get("parts") or (rules if isinstance(rules, list) else [rules])
    return [{"role": "system", "parts": parts}]


def _converted(turns: list[Json]) -> list[Json]:
    parts = [p for turn in turns if isinstance(turn.get("content"), list) for p in turn["content"]]
    kinds = {str(each.get("type")) for each in (*turns, *parts) if isinstance(each, dict)}
    if unsent := kinds & UNSENT_PARTS:
        raise ValueError(f"it has a part of type {min(unsent)}")
    if "item_reference" in kinds:
        raise ValueError(AT_THE_PROVIDER)
    if any(map(_is_item, turns)):
        turns = [*responses.conversation({"input": turns})]
    return chat_turns(turns)


def reply_turn(call: Call) -> Json:
    """The assistant's turn in a response, whole or in part. Anything else is its own text."""
    reply = call.reply
    while isinstance(reply, dict) and (inner := _inside(reply)) is not reply:
        reply = inner
    listed = reply if isinstance(reply, list) else [reply]
    if listed and all(is_turn(each) or _is_item(each) for each in listed):
        return _one_turn(listed)
    if listed and all(map(is_part, listed)):
        return _one_turn([{"role": "assistant", "parts": listed}])
    if described := attributes.output_turns(call.attributes):
        return _one_turn(first_choice(described))
    # OpenLIT prints Python's None for a reply that only calls tools.
    if reply is None or (reply == "None" and isinstance(call.request, str)):
        return assistant("")
    return assistant(reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False))


def first_choice(replies: list[Json]) -> list[Json]:
    """Several replies are alternatives, unless Koog made a turn of each call in one reply."""
    return replies if all(map(calls_in_text, replies)) else replies[:1]


def _inside(response: dict[str, Json]) -> Json:
    """What it wraps, or else itself."""
    match response:
        case {"candidates": [{"content": dict(turn)}, *_]}:
            return {"parts": [], **turn, "role": "assistant"}
        case {"choices": [{"message": dict(turn)}, *_]}:
            return {"content": None, **turn, "role": "assistant"}
        case {"choices": [{"text": str(text)}, *_]}:
            return text
        case {"generations": [[{"message": turn} | {"text": turn}, *_], *_]}:
            return turn
        case {"generations": [[]]} | {"candidates": [{"finishReason": _} | {"finish_reason": _}]}:
            return None  # The call failed, or was blocked.
        case {"message": turn} | {"content": turn} if is_turn(turn):
            return turn
        case {"tool_calls": [_, *_]} if "role" not in response:
            return {**response, "role": "assistant"}
    if "body" in response or "output" in response:
        return unpacked(first(response, "body", "output"))
    return None if response.get("error") else response


def _one_turn(logged: list[Json]) -> Json:
    turns = _converted(logged) or [{"role": "assistant"}]
    if all(map(calls_in_text, logged)):
        return {"role": "assistant", "tool_calls": [c for t in turns for c in t["tool_calls"]]}
    return turns[-1]
