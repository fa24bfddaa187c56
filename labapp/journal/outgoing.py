"""A call that is ready to send: to a model, for embeddings, or to an application."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from labapp.catalog.models import LanguageModel
from methods.core.canonical import Json
from methods.core.chat import Message, Reply, Request
from methods.core.images import MOST_TOKENS, image_urls, with_bytes
from methods.dialects.apis import DIALECTS, Dialect
from methods.dialects.application import (
    application_body,
    application_bound,
    read_answer,
    read_usage,
)
from methods.dialects.common import Body
from methods.dialects.completion import read_tokens
from methods.dialects.embeddings import embeddings_bound, read_embeddings
from methods.dialects.failures import Failure, unusable
from methods.dialects.spec import ModelSpec
from methods.dialects.stated import REPLACES, with_cap, with_stated
from methods.dialects.tokens import Tokens
from methods.dialects.truncation import was_cut

REPLY_BYTES = 8_000_000
BYTES_PER_OUTPUT_TOKEN = 2_000
"""Beyond REPLY_BYTES. A stream wraps each token in an event of some hundred bytes."""
BYTES_PER_VECTOR = 250_000


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    path: str
    body: Body
    """As it is recorded, with each image named by its hash."""
    as_sent: Callable[[], Body] | None = None
    bound: Callable[[], Tokens]
    """The most that it can use. A replayed call never asks."""
    most_bytes: int
    """Of its reply."""
    tokens: Callable[[Json], Tokens | None]
    read: Callable[[Json], Awaitable[Reply | Failure]]
    dialect: Dialect | None = None
    settled: Sequence[str] = ()
    """The model's settings that the protocol has stated, and that no rejection may change."""
    has_default_cap: bool = False
    streams: bool | None = None
    """None leaves that to the model's setting."""
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def sent(self) -> Body:
        return self.as_sent() if self.as_sent else self.body


def chat_call(spec: ModelSpec, live: LanguageModel, request: Request, seed: int) -> Outgoing:
    call = _chat_call(spec, live, request, seed)
    if not (images := image_urls(request.messages)):
        return call

    def with_images() -> Body:
        whole = replace(request, messages=with_bytes(request.messages, request.images))
        return _chat_call(spec, live, whole, seed).body

    def bound() -> Tokens:
        text = call.bound()
        return Tokens(text.input + MOST_TOKENS * len(images), text.output)

    return replace(call, as_sent=with_images, bound=bound)


def _chat_call(spec: ModelSpec, live: LanguageModel, request: Request, seed: int) -> Outgoing:
    if request.for_application is not None:
        return _application_call(spec, application_body(spec, request, seed))
    spec, stated = with_cap(spec, request.settings), request.settings
    dialect, cap = DIALECTS[spec.generation.api], spec.generation.max_output_tokens
    body = with_stated(dialect.body(spec, request, seed), spec, stated)

    async def read(document: Json) -> Reply | Failure:
        if not (reply := dialect.reply(spec, request, body, document)):
            return unusable(document, "completion")
        return cut_prompt(live, request.messages, dialect.tokens(document)) or reply

    return Outgoing(
        path=dialect.path,
        body=body,
        bound=lambda: Tokens(dialect.prompt_bound(body), cap),
        most_bytes=REPLY_BYTES + BYTES_PER_OUTPUT_TOKEN * cap,
        tokens=dialect.tokens,
        read=read,
        dialect=dialect,
        has_default_cap=spec.has_default_cap and not (stated and stated.max_tokens),
        settled=[REPLACES.get(name, name) for name in stated.written()] if stated else (),
    )


def cut_prompt(live: LanguageModel, sent: Sequence[Message], used: Tokens | None) -> Failure | None:
    if used and live.check_prompt_tokens and was_cut(sent, used.input, live.preset.cuts_to_window):
        words = f"the server read only {used.input:,} tokens, so it has cut the prompt"
        return Failure("rejected", words, flaw="too_long")
    return None


def embeddings_call(
    spec: ModelSpec, texts: Sequence[str], store: Callable[[bytes], Awaitable[str]]
) -> Outgoing:
    async def read(document: Json) -> Reply | Failure:
        if not (found := read_embeddings(document, len(texts))):
            return unusable(document, "vector for each text")
        return Reply(model=found[0], vectors=await store(found[1]))

    return Outgoing(
        path="/embeddings",
        body={"model": spec.model, "input": list(texts)},
        bound=lambda: Tokens(embeddings_bound(texts), 0),
        most_bytes=REPLY_BYTES + BYTES_PER_VECTOR * len(texts),
        tokens=partial(read_tokens, generates=False),
        read=read,
    )


def _application_call(spec: ModelSpec, body: Body) -> Outgoing:
    cap = spec.generation.max_output_tokens

    async def read(document: Json) -> Reply | Failure:
        wrong = Failure("garbled", 'it is no JSON object with a text as its "answer"')
        return read_answer(document) or wrong

    return Outgoing(
        path="",
        body=body,
        bound=lambda: Tokens(application_bound(body), cap),
        most_bytes=REPLY_BYTES + BYTES_PER_OUTPUT_TOKEN * cap,
        tokens=read_usage,
        read=read,
    )
