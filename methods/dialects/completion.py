"""Chat Completions: reading a reply, which may be half a document, or full of nulls."""

import re
from collections.abc import Iterable

from pydantic import BaseModel, Field, ValidationError

from methods.core.canonical import Json
from methods.core.chat import Flaw, Reply
from methods.dialects.common import append, reply_of, without_nulls
from methods.dialects.in_text import tool_call
from methods.dialects.tokens import Count, Tokens

UNFINISHED = re.compile(r"error|abort|cancel|interrupt|time_?out|insufficient_|pause|incomplete")
ENDINGS: dict[Flaw, re.Pattern[str]] = {
    "cut_off": re.compile(r"length|max_tokens|context_window|repetition"),
    "malformed": re.compile(r"malformed|unexpected_tool_call"),
    "filtered": re.compile(r"filter|safety|recitation|blocklist|prohibited|spii|sensitive"),
    "refused": re.compile(r"refusal"),
}
"""Servers have many words for an ordinary ending, so it is the others that are listed."""
NAMED_ONCE = ("role", "id", "type", "name", "format")
"""What some servers repeat in every chunk of a stream. Other text is to be joined."""


class _Details(BaseModel):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    reasoning_tokens: Count | None = None


class _Usage(BaseModel):
    prompt_tokens: Count
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_cache_hit_tokens: Count | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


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
    return reply_of(
        content if isinstance(content, str) else "".join(part.text or "" for part in content),
        reasoning=reasoning if isinstance(reasoning, str) else "",
        refusal=message.refusal or "",
        calls=[
            tool_call(index, call.id, call.function.name, call.function.arguments)
            for index, call in enumerate(message.tool_calls or [])
        ],
        flaw=flaw,
        model=completion.model,
        native=_if_unusual(without_nulls(document["choices"][0].get("message") or {})),
    )


def _if_unusual(message: Json) -> Json:
    """The message, if it has more in it than a Reply holds."""
    calls = message.get("tool_calls", ())
    more = any(call.keys() - {"id", "type", "function"} for call in calls)
    return message if more or message.keys() - {"role", "content", "tool_calls"} else None


def join_chunks(chunks: Iterable[Json]) -> Json:
    """The completion that a stream amounts to."""
    whole: Json = {}
    message: Json = {}
    ending = "interrupted"
    for chunk in chunks:
        whole |= {name: value for name, value in chunk.items() if value}
        for choice in chunk.get("choices") or ():
            _add(message, choice.get("delta") or {})
            ending = choice.get("finish_reason") or ending
    for call in message.get("tool_calls", ()):
        call.pop("index", None)
    return whole | {"choices": [{"message": message, "finish_reason": ending}]}


def _add(whole: Json, delta: Json) -> None:
    for name, value in without_nulls(delta).items():
        if name == "content" and list in (type(value), type(whole.get(name))):
            whole[name] = [*_parts(whole.get(name)), *_parts(value)]
        elif isinstance(value, list):
            for item in value:
                _add_item(whole.setdefault(name, []), item)
        elif isinstance(value, dict):
            _add(whole.setdefault(name, {}), value)
        elif name in NAMED_ONCE or not isinstance(value, str):
            whole[name] = whole.get(name) or value
        else:
            append(whole, name, value)


def _add_item(items: list[Json], item: Json) -> None:
    """It goes on with the last that has its index, unless its id or type says that it is new."""
    for earlier in reversed(items):
        same = all(item[n] == earlier.get(n, item[n]) for n in ("id", "type") if item.get(n))
        if same and earlier.get("index") == item.get("index"):
            return _add(earlier, item)
    return items.append(item)


def _parts(content: Json) -> list[Json]:
    return (
        [{"type": "text", "text": content}]
        if content and isinstance(content, str)
        else content or []
    )
