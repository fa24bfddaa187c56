"""Anthropic's Messages API."""

import json
import re
from collections.abc import Sequence
from functools import reduce
from itertools import takewhile
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from labapp.dialects import common
from labapp.dialects.in_text import tool_call, within
from labapp.dialects.spec import Count, ModelSpec, Tokens
from methods.core.canonical import Json, digest
from methods.core.chat import Flaw, Message, Part, Reply, Request, parts_of, system, text_of, user

if TYPE_CHECKING:
    from anthropic import types as sdk

ENDINGS: dict[str | None, Flaw | None] = {
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use")),
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
    "schema_enforcement_failed": "malformed",
}
"""Any other, such as pause_turn, means that the reply is not finished."""
THOUGHTS = ("thinking", "redacted_thinking")
UNENFORCED = re.compile(
    r"(exclusiveM|m)(inimum|aximum)|m(in|ax)(Length|Items)|multipleOf|uniqueItems"
)
"""The keywords of a schema that this API refuses."""


def messages_body(model: ModelSpec, request: Request, seed: int) -> dict[str, Json]:
    """This API takes no seed."""
    settings = model.generation
    request = within(settings, request)
    body = {**settings.extra_body, "model": model.model, "max_tokens": settings.max_output_tokens}
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    if shape := request.reply_shape:
        form: sdk.JSONOutputFormatParam = {"type": "json_schema", "schema": _plain(shape.schema)}
        body["output_config"] = body.get("output_config", {}) | {"format": form}
    if request.tools:
        tools: list[sdk.ToolParam] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in request.tools
        ]
        for written, tool in zip(tools, request.tools, strict=True):
            if tool.strict:
                written["strict"] = True
        body["tools"] = tools
    rules = list(takewhile(lambda message: message["role"] == "system", request.messages))
    if instructions := [block for rule in rules for block in _text(text_of(rule["content"]))]:
        body["system"] = instructions
    body["messages"] = turns = _turns(model, request.messages[len(rules) :], _prefix_hash(body))
    if settings.cache_marks:
        contents = [instructions, *(turn["content"] for turn in turns)]
        for point in common.cache_points(
            ["system", *(t["role"] for t in turns)], bool(request.tools)
        ):
            if (blocks := contents[point]) and blocks[-1]["type"] not in THOUGHTS:
                blocks[-1] = blocks[-1] | {"cache_control": {"type": "ephemeral"}}
    return body


def _turns(model: ModelSpec, messages: Sequence[Message], prefix: str) -> list[Json]:
    turns: list[Json] = []
    hashed = 0
    for message in messages or [user("")]:
        role, blocks = "assistant" if message["role"] == "assistant" else "user", _blocks(message)
        if native := common.native_of(message, model):
            prefix, hashed = reduce(_extend_hash, turns[hashed:], prefix), len(turns)
            mended = (block for block in blocks if block["type"] == "tool_use")
            # Thinking is signed with all that preceded it, and is refused once that has changed.
            blocks = [
                block | next(mended) if block["type"] == "tool_use" else block
                for block in native.parts
                if block["type"] not in THOUGHTS or native.follows == prefix
            ]
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Message) -> list[Json]:
    if message["role"] == "tool":
        result: sdk.ToolResultBlockParam = {
            "type": "tool_result",
            "tool_use_id": message["tool_call_id"],
            "content": text_of(message["content"]),
        }
        return [result]
    calls: list[sdk.ToolUseBlockParam] = [
        {
            "type": "tool_use",
            "id": call["id"],
            "name": call["function"]["name"],
            "input": json.loads(call["function"]["arguments"]),
        }
        for call in message.get("tool_calls", ())
    ]
    said = [block for part in parts_of(message) for block in _part(part)]
    return [*said, *calls] or _text("(empty)")


def _part(part: Part) -> list[Json]:
    if part["type"] == "text":
        return _text(part["text"])
    source = {"type": "url", "url": part["image_url"]["url"]}
    if inline := re.fullmatch(r"data:([^;]+);base64,(.*)", source["url"]):
        source = {"type": "base64", "media_type": inline[1], "data": inline[2]}
    return [{"type": "image", "source": source}]


def _text(text: str) -> list[Json]:
    """A blank block is refused."""
    return [{"type": "text", "text": text}] if text.strip() else []


def _plain(schema: Json) -> Json:
    """With each bound that the API refuses moved into the description."""
    if isinstance(schema, list):
        return [_plain(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    bounds = {k: v for k, v in schema.items() if UNENFORCED.fullmatch(k) and type(v) is not dict}
    kept = {name: _plain(value) for name, value in schema.items() if name not in bounds}
    if bounds:
        kept["description"] = f"{schema.get('description', '')} {json.dumps(bounds)}".strip()
    return kept


def _prefix_hash(body: common.Body) -> str:
    start = digest([body.get("tools"), text_of(body.get("system"))])
    return reduce(_extend_hash, body.get("messages", ()), start)


def _extend_hash(prefix: str, turn: Json) -> str:
    return digest([prefix, [block | {"cache_control": None} for block in turn["content"]]])


def conversation(body: common.Body) -> list[Message]:
    turns = [system(text_of(body["system"]))] if "system" in body else []
    for turn in body["messages"]:
        said: Message = {"role": turn["role"], "content": common.content_of(turn["content"])}
        for block in () if isinstance(turn["content"], str) else turn["content"]:
            if block["type"] == "tool_result":
                result = text_of(block.get("content"))
                turns.append(
                    {"role": "tool", "tool_call_id": block["tool_use_id"], "content": result}
                )
            elif block["type"] == "tool_use":
                call = tool_call(0, block["id"], block["name"], block["input"])
                said.setdefault("tool_calls", []).append(call.in_message())
        if said["content"] or "tool_calls" in said:
            turns.append(said)
    return turns


class _Details(BaseModel):
    thinking_tokens: Count | None = None


class _Usage(BaseModel):
    input_tokens: Count
    """Only those that were neither read from the cache nor written to it."""
    output_tokens: Count
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    output_tokens_details: _Details | None = None


class _Block(BaseModel):
    type: str
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Json = None


class _Message(BaseModel):
    model: str | None = None
    content: list[_Block] | None
    stop_reason: str | None = None


def read_tokens(document: Json) -> Tokens | None:
    try:
        usage = _Usage.model_validate(document["usage"])
    except (ValidationError, KeyError, TypeError):
        return None
    cached, stored = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    thought = (usage.output_tokens_details or _Details()).thinking_tokens
    read = usage.input_tokens + cached + stored
    return Tokens.reported(read, usage.output_tokens, cached, stored, thought)


def read_message(document: Json, body: common.Body) -> Reply | None:
    try:
        message = _Message.model_validate(document)
    except ValidationError:
        return None
    if message.stop_reason not in ENDINGS:
        return None
    blocks = message.content or []
    calls = [block for block in blocks if block.type == "tool_use"]
    came = map(common.without_nulls, document["content"] or ())
    reply = common.reply_of(
        "".join(block.text or "" for block in blocks),
        reasoning="\n".join(block.thinking for block in blocks if block.thinking),
        refusal="",
        calls=[tool_call(n, call.id, call.name, call.input) for n, call in enumerate(calls)],
        flaw=ENDINGS[message.stop_reason],
        model=message.model,
        native=[block for block in came if block["type"] != "text" or _text(block.get("text", ""))],
    )
    native = reply.native if "tools" in body and not reply.flaw else None
    bound = native and native.model_copy(update={"follows": _prefix_hash(body)})
    return reply.model_copy(update={"native": bound})
