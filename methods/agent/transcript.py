"""A conversation: kept whole, and shown to the model with its old tool output shortened."""

import json
from collections.abc import Sequence

from methods.core import chat
from methods.core.canonical import Json
from methods.core.wording import shorten

RECENT_OUTPUTS = 8
OLD_CHARACTERS = 600
RECENT_CHARACTERS = 70_000


def said(reply: chat.Reply, calls: Sequence[chat.ToolCall]) -> chat.Message:
    """The model's own turn. Servers refuse one that is empty or holds malformed arguments."""
    turn = chat.assistant(reply.text)
    if calls:
        turn["tool_calls"] = [_well_formed(call).in_message() for call in calls]
    else:
        text = shorten(reply.text, OLD_CHARACTERS) if reply.flaw else reply.text
        turn["content"] = text.strip() or "(nothing)"
    if reply.native:
        turn["native"] = reply.native.model_dump()
    return turn


def _well_formed(call: chat.ToolCall) -> chat.ToolCall:
    arguments = call.arguments if read_object(call.arguments) else "{}"
    return chat.ToolCall(id=call.id, name=call.name or "unnamed", arguments=arguments)


def returned(call: chat.ToolCall, output: str) -> chat.Message:
    return {"role": "tool", "tool_call_id": call.id, "content": output or "(empty)"}


def shown(messages: Sequence[chat.Message], squeezed: bool) -> list[chat.Message]:
    """Outputs age a block at a time, so that most prompts begin as the last one did and a
    provider's cache still applies. `squeezed` shortens all, for a prompt that was too long."""
    outputs = [index for index, message in enumerate(messages) if message["role"] == "tool"]
    last_said = max((i for i, m in enumerate(messages) if m["role"] == "assistant"), default=0)
    aged = max(0, len(outputs) // RECENT_OUTPUTS - 1) * RECENT_OUTPUTS
    old = {index for index in (outputs if squeezed else outputs[:aged]) if index < last_said}
    limits = {True: OLD_CHARACTERS, False: 4 * OLD_CHARACTERS if squeezed else RECENT_CHARACTERS}
    return [
        {**message, "content": shorten(chat.text_of(message["content"]), limits[i in old])}
        if message["role"] == "tool"
        else message
        for i, message in enumerate(messages)
    ]


def read_object(text: str) -> dict[str, Json] | None:
    """A call's arguments as the model wrote them, or None when they are no JSON object."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
