"""Reading turns in the form of Chat Completions, as files and logs really have them."""

import json
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from labapp.dialects.in_text import tool_call
from methods.core.canonical import Json
from methods.core.chat import FunctionCall, Message, Part, text_of
from methods.core.errors import AssayError
from methods.core.settings import validate

TEXT_PARTS = ("text", "input_text", "output_text")
OTHER_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant"}


def _role(written: Json) -> str:
    return OTHER_ROLES.get(role := str(written).strip().lower(), role)


class _Function(BaseModel):
    name: str = Field(min_length=1)
    arguments: Json = None


class _Call(BaseModel, coerce_numbers_to_str=True):
    id: str | None = None
    function: _Function


class _Turn(BaseModel, coerce_numbers_to_str=True):
    role: Annotated[Literal["system", "user", "assistant", "tool"], BeforeValidator(_role)]
    content: Json = None
    name: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


class _Image(BaseModel):
    url: Annotated[str, Field(min_length=1)]
    detail: str | None = None


def parse_json(text: str) -> Json:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise AssayError(f"not valid JSON ({error}).") from None


def read_turns(written: Json) -> list[Message]:
    """With only what every API takes. A call with no id gets one, and so does its result."""
    if not isinstance(written, list) or not written:
        raise AssayError("a conversation is a list of turns, each with a role and content.")
    turns: list[Message] = []
    waiting: list[str] = []
    for number, each in enumerate(written, 1):
        given = validate(_Turn, each, place := f"turn {number}")
        role = given.role
        turn: Message = {"role": role, "content": _content(place, role, given.content)}
        if role == "tool":
            answered = given.tool_call_id or next(iter(waiting), "")
            if answered not in waiting:
                raise AssayError(f"{place} is the result of a tool that was not just called.")
            waiting.remove(answered)
            turn["tool_call_id"] = answered
        elif waiting:
            raise AssayError(f"{place} comes before the result of the call {waiting[0]!r}.")
        elif given.name:
            turn["name"] = given.name
        if given.tool_calls and role == "assistant":
            calls = enumerate(given.tool_calls)
            turn["tool_calls"] = [_call(place, f"c{number:04}{n:04}", c) for n, c in calls]
            waiting = [call["id"] for call in turn["tool_calls"]]
        turns.append(turn)
    if waiting and turns[-1]["role"] == "tool":
        raise AssayError(f"the call {waiting[0]!r} has no result.")
    return turns


def _content(place: str, role: str, content: Json) -> str | list[Part]:
    if content is None or isinstance(content, str):
        return content or ""
    listed = isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content)
    if not listed:
        return json.dumps(content, ensure_ascii=False)  # Such as a tool's result.
    parts = [_part(place, role, part) for part in content]
    has_image = any(part["type"] != "text" for part in parts)
    return parts if has_image else "\n".join(text_of([part]) for part in parts)


def _part(place: str, role: str, part: Json) -> Part:
    if part["type"] in TEXT_PARTS and isinstance(part.get("text"), str):
        return {"type": "text", "text": part["text"]}
    if part["type"] != "image_url" or role != "user":
        raise AssayError(
            f"{place} has a part of type {part['type']!r:.40}, and not text or a user's image."
        )
    written = part.get("image_url")
    image = validate(_Image, {"url": written} if isinstance(written, str) else written, place)
    if image.detail:
        return {"type": "image_url", "image_url": {"url": image.url, "detail": image.detail}}
    return {"type": "image_url", "image_url": {"url": image.url}}


def _call(place: str, spare_id: str, given: _Call) -> FunctionCall:
    call = tool_call(0, given.id or spare_id, given.function.name, given.function.arguments)
    try:
        if isinstance(parse_json(call.arguments), dict):
            return call.in_message()
    except AssayError:
        pass
    raise AssayError(f"{place}: the arguments of {call.name} are not a JSON object.")


def as_answer(reply: Message) -> str:
    """The expected value that this turn would meet: its calls, or else its text."""
    functions = [call["function"] for call in reply.get("tool_calls", ())]
    calls = [{"name": f["name"], "arguments": json.loads(f["arguments"])} for f in functions]
    return json.dumps(calls, ensure_ascii=False) if calls else text_of(reply["content"])
