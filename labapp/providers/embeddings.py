"""A call for embeddings. Its vectors are kept as one artifact of 32-bit floats, not in a row."""

import struct
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from pydantic import BaseModel, ValidationError

from labapp.dialects.chat_completions import read_tokens
from labapp.dialects.common import PROMPT_ALLOWANCE
from labapp.dialects.failures import Failure, unusable
from labapp.dialects.spec import ModelSpec, Tokens
from labapp.providers.calls import REPLY_BYTES, Outgoing
from methods.core.canonical import Json
from methods.core.chat import Reply

BYTES_PER_VECTOR = 250_000


def embeddings_call(
    spec: ModelSpec, texts: Sequence[str], store: Callable[[bytes], Awaitable[str]]
) -> Outgoing:
    async def read(document: Json) -> Reply | Failure:
        if not (found := read_embeddings(document, len(texts))):
            return unusable(document, "vector for each text")
        return Reply(model=found[0], vectors=await store(found[1]))

    size = sum(len(text.encode(errors="replace")) + 16 for text in texts)
    return Outgoing(
        path="/embeddings",
        body={"model": spec.model, "input": list(texts)},
        bound=lambda: Tokens(size + PROMPT_ALLOWANCE, 0),
        most_bytes=REPLY_BYTES + BYTES_PER_VECTOR * len(texts),
        tokens=partial(read_tokens, generates=False),
        read=read,
    )


class _Item(BaseModel, allow_inf_nan=False):
    index: int | None = None
    embedding: list[float]


class _Embeddings(BaseModel):
    model: str | None = None
    data: list[_Item]


def read_embeddings(document: Json, texts: int) -> tuple[str, bytes] | None:
    """The model's name and the packed vectors, or None unless each text has one of one size."""
    try:
        reply = _Embeddings.model_validate(document)
        items = sorted(reply.data, key=lambda item: item.index or 0)
        sizes = {len(item.embedding) for item in items}
        if len(items) != texts or len(sizes) != 1 or 0 in sizes:
            return None
        packed = (struct.pack(f"<{len(item.embedding)}f", *item.embedding) for item in items)
        return reply.model or "", b"".join(packed)
    except (ValidationError, OverflowError):
        return None


def unpack_vectors(data: bytes, texts: int) -> list[list[float]]:
    return [list(row) for row in struct.iter_unpack(f"<{len(data) // 4 // texts}f", data)]
