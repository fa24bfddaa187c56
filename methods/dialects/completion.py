"""Reading a 200 response, which may still be HTML, half a document, or full of nulls."""

import json
from dataclasses import dataclass

from pydantic import BaseModel, Field, ValidationError

from methods.core.canonical import Json
from methods.core.chat import Flaw, Reply, ToolCall
from methods.core.structured import first_json
from methods.core.thinking import split_thinking


@dataclass(frozen=True)
class Tokens:
    input: int
    output: int


class _Usage(BaseModel):
    # No prompt is empty, so a zero here comes from a proxy that does not count.
    prompt_tokens: int = Field(gt=0, lt=10**9)
    completion_tokens: int | None = Field(None, ge=0, lt=10**9)
    total_tokens: int | None = Field(None, ge=0, lt=10**9)


class _Function(BaseModel):
    name: str | None = None
    arguments: Json = None


class _ToolCall(BaseModel):
    id: str | None = None
    function: _Function


class _Part(BaseModel):
    text: str | None = None


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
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
        return Tokens(usage.prompt_tokens, 0)
    if usage.completion_tokens is None and usage.total_tokens is None:
        return None
    # Some providers leave reasoning out of completion_tokens, but not out of the total.
    beyond_prompt = (usage.total_tokens or 0) - usage.prompt_tokens
    return Tokens(usage.prompt_tokens, max(usage.completion_tokens or 0, beyond_prompt))


def read_completion(document: Json, tools_in_text: bool = False) -> Reply | None:
    """The reply, or None when the provider, rather than the model, failed to give one."""
    try:
        completion = _Completion.model_validate(document)
    except ValidationError:
        return None
    choice = completion.choices[0]
    if choice.finish_reason == "error" or not (
        choice.message or choice.finish_reason == "content_filter"
    ):
        return None
    message = choice.message or _Message()
    content = message.content or ""
    text = content if isinstance(content, str) else "".join(part.text or "" for part in content)
    thought, text = split_thinking(text)
    reasoning = (message.reasoning_content or "") + thought
    calls = [_tool_call(index, call) for index, call in enumerate(message.tool_calls or [])]
    if tools_in_text and (written := first_json(text)) and isinstance(written.get("tool"), str):
        function = _Function(name=written["tool"], arguments=written.get("arguments"))
        calls = [_tool_call(0, _ToolCall(function=function))]
    return Reply(
        text=text or message.refusal or "",
        reasoning=reasoning,
        tool_calls=tuple(calls),
        flaw=_flaw(choice, bool(message.refusal), answered=bool(text.strip() or calls)),
        model=completion.model or "",
    )


def _tool_call(index: int, call: _ToolCall) -> ToolCall:
    arguments = call.function.arguments or {}
    return ToolCall(
        id=call.id or f"call_{index}",
        name=call.function.name or "",
        arguments=arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


def _flaw(choice: _Choice, refused: bool, answered: bool) -> Flaw | None:
    if choice.finish_reason == "length":
        return "cut_off"
    if choice.finish_reason == "content_filter":
        return "filtered"
    if refused:
        return "refused"
    return None if answered else "empty"
