"""What the three APIs have in common."""

import json
from collections.abc import Mapping, Sequence

from methods.core.canonical import Json
from methods.core.chat import Flaw, Message, Native, Part, Reply, ToolCall, text_of
from methods.core.thinking import split_thinking
from methods.dialects.spec import ModelSpec

Body = Mapping[str, Json]

PROMPT_ALLOWANCE = 256
"""Tokens reserved for a chat template, beyond one for each byte and 16 for each message."""
TOOLS_ALLOWANCE = 1024
"""For the instructions on tools and schemas that a provider adds, and bills."""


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


def append(whole: Json, name: str, more: str) -> None:
    # Taken out first: text that nothing else refers to grows in place, and is not copied each time.
    text = whole.pop(name, None) or ""
    text += more
    whole[name] = text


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
