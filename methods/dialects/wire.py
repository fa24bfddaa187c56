"""Chat Completions: the body for a request, and the bound on its tokens."""

import json
from typing import TYPE_CHECKING

from methods.core.canonical import Json
from methods.core.chat import Message, Request, assistant
from methods.dialects.common import PROMPT_ALLOWANCE, Body, cache_points, content_of, native_of
from methods.dialects.in_text import function_of, within
from methods.dialects.spec import ModelSpec

if TYPE_CHECKING:
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.shared_params import ResponseFormatJSONSchema


def chat_body(model: ModelSpec, request: Request, seed: int) -> dict[str, Json]:
    settings = model.generation
    request = within(settings, request)
    body = {**settings.extra_body, "model": model.model}
    body[settings.output_cap_parameter] = settings.max_output_tokens
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    if settings.send_seed:
        body["seed"] = seed
    if shape := request.reply_shape:
        form: ResponseFormatJSONSchema = {
            "type": "json_schema",
            "json_schema": {"name": shape.name, "schema": shape.schema, "strict": True},
        }
        body["response_format"] = form
    if request.tools:
        tools: list[ChatCompletionFunctionToolParam] = [
            {"type": "function", "function": function_of(tool)} for tool in request.tools
        ]
        body["tools"] = tools
    return {**body, "messages": _turns(model, request)}


def prompt_bound(body: Body) -> int:
    """No byte-level tokenizer makes more tokens than bytes. Tools and schemas count as prompt."""
    messages = body["messages"]
    parts = [body.get("tools"), body.get("response_format")]
    parts += [v for turn in messages for k, v in turn.items() if k not in ("role", "tool_call_id")]
    texts = (part if isinstance(part, str) else json.dumps(part) for part in parts if part)
    size = sum(len(text.encode(errors="replace")) for text in texts)
    return size + 16 * len(messages) + PROMPT_ALLOWANCE


def conversation(body: Body) -> list[Message]:
    return [turn | {"content": content_of(turn.get("content"))} for turn in body["messages"]]


def _turns(model: ModelSpec, request: Request) -> list[Json]:
    turns: list[Json] = []
    for message in request.messages:
        after_tool = turns and turns[-1]["role"] == "tool"
        if model.alternates_turns and after_tool and message["role"] == "user":
            turns.append(assistant("Done."))
        turns.append(_turn(model, message))
    if model.generation.cache_marks:
        for point in cache_points([turn["role"] for turn in turns], bool(request.tools)):
            if isinstance(text := turns[point]["content"], str) and text:
                part = {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
                turns[point]["content"] = [part]
    return turns


def _turn(model: ModelSpec, message: Message) -> Json:
    """As it came, but for what has been mended since, such as arguments that were no JSON."""
    turn: Json = {name: value for name, value in message.items() if name != "native"}
    if not (native := native_of(message, model)):
        return turn
    came = dict(native.parts)
    calls = came.pop("tool_calls", ())
    if "tool_calls" in turn:
        turn["tool_calls"] = [a | b for a, b in zip(calls, turn["tool_calls"], strict=True)]
        turn["content"] = came.get("content", "")
    return came | turn
