"""Meeting a provider's own rules for a request, which `presets.QUIRKS` lists."""

import re

from labapp.dialects.common import Body
from labapp.dialects.presets import Quirk
from methods.core.canonical import Json, digest


def with_accepted_turns(body: Body, quirk: Quirk) -> Body:
    """A Chat Completions body. Its earlier turns may come from a case, or from another model."""
    if "tools" not in body and not any("tool_calls" in turn for turn in body["messages"]):
        return body
    return {**body, "messages": [_accepted(turn, quirk) for turn in body["messages"]]}


def _accepted(turn: Json, quirk: Quirk) -> Json:
    if turn["role"] == "assistant":
        turn = {**quirk.turn_fields, **turn}
    if turn.get("tool_calls"):
        first, *rest = (call | {"id": _call_id(call["id"], quirk)} for call in turn["tool_calls"])
        turn = turn | {"tool_calls": [{**quirk.first_call_fields, **first}, *rest]}
    if "tool_call_id" in turn:
        turn = turn | {"tool_call_id": _call_id(turn["tool_call_id"], quirk)}
    return turn


def _call_id(given: str, quirk: Quirk) -> str:
    length = quirk.call_id_length
    if not length or re.fullmatch(f"[a-zA-Z0-9]{{{length}}}", given):
        return given
    return digest(given)[:length]
