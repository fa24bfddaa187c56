"""Images in cases. A turn names one by its hash, and its bytes are added only as it is sent."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from methods.core.canonical import sha256
from methods.core.chat import Message, Part, parts_of

PREFIX = "image:"
SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
"""The kinds that all three APIs take. None of them can hold a script."""
LIKELY_TOKENS = 1000
MOST_TOKENS = 50_000
"""Reserved for each. A file's size is no guide, and gpt-4o-mini bills up to 48,169."""


def image_name(data: bytes) -> str:
    """Its address in a turn, and its name among a run's frozen files."""
    return PREFIX + sha256(data)


def media_type(data: bytes) -> str | None:
    return next((kind for kind, start in SIGNATURES.items() if start.match(data)), None)


def data_url(data: bytes) -> str:
    kind = media_type(data) or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def image_urls(messages: Iterable[Message]) -> list[str]:
    parts = (part for message in messages for part in parts_of(message))
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def with_urls(messages: Sequence[Message], new_url: Callable[[str], str]) -> list[Message]:
    def changed(part: Part) -> Part:
        if part["type"] == "text":
            return part
        image = part["image_url"]
        return {**part, "image_url": {**image, "url": new_url(image["url"])}}

    return [
        {**turn, "content": [*map(changed, parts)]}
        if isinstance(parts := turn["content"], list)
        else turn
        for turn in messages
    ]


def with_bytes(messages: Sequence[Message], images: Mapping[str, bytes]) -> list[Message]:
    return with_urls(messages, lambda name: data_url(images[name]))
