"""What the three APIs have in common."""

import json
import re
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from labapp.dialects.spec import Count, ModelSpec
from methods.core.canonical import Json
from methods.core.chat import Flaw, Message, Native, Part, Reply, ToolCall, text_of

Body = Mapping[str, Json]

PROMPT_ALLOWANCE = 256
"""Tokens reserved for a chat template, beyond one for each byte and 16 for each message."""
TOOLS_ALLOWANCE = 1024
"""For the instructions on tools and schemas that a provider adds, and bills."""
# Marks that models are trained to write. Tags that a prompt asks for, such as <reasoning>,
# are part of the answer: the application receives them too.
MARKS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<seed:think>": "</seed:think>",
    "<thought>": "</thought>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}
QUOTES = "`'\"“”‘’"
IN_A_SENTENCE = re.compile(r"(?:[^\s.!?。] +|[(\[])\Z")
NEARBY = 20


class TokenDetails(BaseModel):
    """Of a reply's usage, in both of OpenAI's APIs."""

    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    reasoning_tokens: Count | None = None


class TextPart(BaseModel):
    text: str | None = None
    refusal: str | None = None


def bound_by_size(body: Body) -> int:
    """No byte-level tokenizer makes more tokens than bytes, and JSON has room for each role."""
    size = len(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
    instructed = body.keys() & {"tools", "text", "output_config"}
    return size + PROMPT_ALLOWANCE + (TOOLS_ALLOWANCE if instructed else 0)


def native_of(message: Message, model: ModelSpec) -> Native | None:
    """The turn as it came, if it came from this model."""
    native = Native(**message["native"]) if "native" in message else None
    return native if native and native.fingerprint == model.fingerprint else None


def cache_points(roles: Sequence[str], goes_on: bool) -> set[int]:
    """The turns that end what later requests are likely to repeat.

    Those are the instructions and any examples. The question is new each time, and caching it
    would only cost more, unless the conversation goes on from there.
    """
    instructions = next((n for n, role in enumerate(roles) if role != "system"), len(roles))
    return {instructions - 1, len(roles) - (1 if goes_on else 2)} - {-1, -2}


def content_of(content: Json) -> str | list[Part]:
    """A turn's content in any of the APIs, read back. It has parts only if it has an image."""
    parts: list[Part] = []
    for part in content if isinstance(content, list) else ():
        if part.get("type") == "document":
            parts.append({"type": "text", "text": part["source"]["data"]})
        elif "image" in part.get("type", ""):
            image = part.get("image_url") or part["source"]
            url = image if isinstance(image, str) else image.get("url")
            url = url or f"data:{image['media_type']};base64,{image['data']}"
            parts.append({"type": "image_url", "image_url": {"url": url}})
        elif part.get("text"):
            parts.append({"type": "text", "text": part["text"]})
    return parts if any(part["type"] != "text" for part in parts) else text_of(content)


def without_nulls(value: Body) -> dict[str, Json]:
    return {name: each for name, each in value.items() if each is not None}


def reply_of(
    text: str,
    *,
    reasoning: str,
    refusal: str,
    calls: Sequence[ToolCall],
    flaw: Flaw | None,
    model: str | None,
    native: Json = None,
) -> Reply:
    thought, text = split_thinking(text)
    if not flaw and (refusal or not (text.strip() or calls)):
        flaw = "refused" if refusal else "empty"
    return Reply(
        text=text or refusal,
        reasoning=reasoning + thought,
        tool_calls=tuple(calls),
        flaw=flaw,
        model=model or "",
        native=Native(parts=native) if native else None,
    )


def split_thinking(text: str) -> tuple[str, str]:
    """The reasoning, and the answer that follows it."""
    for opening, closing in MARKS.items():
        if text.lstrip().startswith(opening):
            rest = text.replace(opening, "", 1)
            end = _end_of_thinking(rest, closing)
            return _cut(rest, rest.find(closing) if end is None else end, closing)
    # Some chat templates write the opening mark themselves, so the reply has only the other.
    opening, closing = next(iter(MARKS.items()))
    end = _end_of_thinking(text, closing)
    if end is None or opening in text[:end] or text.count("```", 0, end) % 2 or is_data(text):
        return "", text
    return _cut(text, end, closing)


def _cut(text: str, end: int, closing: str) -> tuple[str, str]:
    return (text, "") if end < 0 else (text[:end], text[end + len(closing) :].lstrip())


def _end_of_thinking(text: str, closing: str) -> int | None:
    """Where the mark is first used, rather than spoken of."""
    for mark in re.finditer(re.escape(closing), text):
        before = text[max(0, mark.start() - NEARBY) : mark.start()]
        after = text[mark.end() : mark.end() + 2]
        quoted = before and after and before[-1] in QUOTES and after[0] in QUOTES
        in_a_sentence = IN_A_SENTENCE.search(before) if before else after[:1] == " "
        if not quoted and (not in_a_sentence or after == "\n\n"):
            return mark.start()
    return None


def is_data(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
