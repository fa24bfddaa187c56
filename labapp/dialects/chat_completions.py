"""OpenAI's Chat Completions API. A server's reply may be half a document, or full of nulls."""

import json
import re
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field, ValidationError

from labapp.dialects import common
from labapp.dialects.in_text import function_of, tool_call, within
from labapp.dialects.spec import Count, ModelSpec, Tokens
from methods.core.canonical import Json
from methods.core.chat import Flaw, Message, Reply, Request, assistant

if TYPE_CHECKING:
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.shared_params import ResponseFormatJSONSchema

UNFINISHED = re.compile(r"error|abort|cancel|interrupt|time_?out|insufficient_|pause|incomplete")
ENDINGS: dict[Flaw, re.Pattern[str]] = {
    "cut_off": re.compile(r"length|max_tokens|context_window|repetition"),
    "malformed": re.compile(r"malformed|unexpected_tool_call"),
    "filtered": re.compile(r"filter|safety|recitation|blocklist|prohibited|spii|sensitive"),
    "refused": re.compile(r"refusal"),
}
"""Servers have many words for an ordinary ending, so it is the others that are listed."""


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


def prompt_bound(body: common.Body) -> int:
    """No byte-level tokenizer makes more tokens than bytes. Tools and schemas count as prompt."""
    messages = body["messages"]
    parts = [body.get("tools"), body.get("response_format")]
    parts += [v for turn in messages for k, v in turn.items() if k not in ("role", "tool_call_id")]
    texts = (part if isinstance(part, str) else json.dumps(part) for part in parts if part)
    size = sum(len(text.encode(errors="replace")) for text in texts)
    return size + 16 * len(messages) + common.PROMPT_ALLOWANCE


def conversation(body: common.Body) -> list[Message]:
    return [turn | {"content": common.content_of(turn.get("content"))} for turn in body["messages"]]


def _turns(model: ModelSpec, request: Request) -> list[Json]:
    turns: list[Json] = []
    for message in request.messages:
        after_tool = turns and turns[-1]["role"] == "tool"
        if model.alternates_turns and after_tool and message["role"] == "user":
            turns.append(assistant("Done."))
        turns.append(_turn(model, message))
    if model.generation.cache_marks:
        for point in common.cache_points([turn["role"] for turn in turns], bool(request.tools)):
            if isinstance(text := turns[point]["content"], str) and text:
                part = {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
                turns[point]["content"] = [part]
    return turns


def _turn(model: ModelSpec, message: Message) -> Json:
    """As it came, but for what has been mended since, such as arguments that were no JSON."""
    turn: Json = {name: value for name, value in message.items() if name != "native"}
    if not (native := common.native_of(message, model)):
        return turn
    came = dict(native.parts)
    calls = came.pop("tool_calls", ())
    if "tool_calls" in turn:
        turn["tool_calls"] = [a | b for a, b in zip(calls, turn["tool_calls"], strict=True)]
        turn["content"] = came.get("content", "")
    return came | turn


class _Usage(BaseModel):
    prompt_tokens: Count
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_cache_hit_tokens: Count | None = None
    prompt_tokens_details: common.TokenDetails | None = None
    completion_tokens_details: common.TokenDetails | None = None


class _Function(BaseModel):
    name: str | None = None
    arguments: Json = None


class _ToolCall(BaseModel):
    id: str | None = None
    function: _Function


class _Message(BaseModel):
    content: str | list[common.TextPart] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Json = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None


class _Completion(BaseModel):
    model: str | None = None
    choices: list[_Choice] = Field(min_length=1)


def read_tokens(document: Json, generates: bool = True) -> Tokens | None:
    try:
        usage = _Usage.model_validate(document["usage"])
    except (ValidationError, KeyError, TypeError):
        return None
    if not generates:
        return Tokens.reported(usage.prompt_tokens, 0, 0, 0, 0)
    if usage.completion_tokens is None and usage.total_tokens is None:
        return None
    # Some providers leave reasoning out of completion_tokens, but not out of the total.
    written = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - usage.prompt_tokens)
    read, wrote = usage.prompt_tokens_details, usage.completion_tokens_details
    return Tokens.reported(
        usage.prompt_tokens,
        written,
        (read.cached_tokens if read else 0) or usage.prompt_cache_hit_tokens,
        read.cache_write_tokens if read else 0,
        (wrote.reasoning_tokens if wrote else 0) or written - (usage.completion_tokens or written),
    )


def read_completion(document: Json) -> Reply | None:
    """The reply, or None when the provider, rather than the model, failed to give one."""
    try:
        completion = _Completion.model_validate(document)
    except ValidationError:
        return None
    choice = completion.choices[0]
    ending = (choice.finish_reason or "").lower()
    flaw = next((flaw for flaw, words in ENDINGS.items() if words.search(ending)), None)
    if document.get("error") or UNFINISHED.search(ending) or not (choice.message or flaw):
        return None
    message = choice.message or _Message()
    content = message.content or ""
    reasoning = message.reasoning_content or message.reasoning
    return common.reply_of(
        content if isinstance(content, str) else "".join(part.text or "" for part in content),
        reasoning=reasoning if isinstance(reasoning, str) else "",
        refusal=message.refusal or "",
        calls=[
            tool_call(index, call.id, call.function.name, call.function.arguments)
            for index, call in enumerate(message.tool_calls or [])
        ],
        flaw=flaw,
        model=completion.model,
        native=_if_unusual(common.without_nulls(document["choices"][0].get("message") or {})),
    )


def _if_unusual(message: Json) -> Json:
    """The message, if it has more in it than a Reply holds."""
    calls = message.get("tool_calls", ())
    more = any(call.keys() - {"id", "type", "function"} for call in calls)
    return message if more or message.keys() - {"role", "content", "tool_calls"} else None
