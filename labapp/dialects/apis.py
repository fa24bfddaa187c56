"""The three APIs, each as a dialect that writes a request and reads a reply. None of them sends."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from labapp.dialects import chat_completions, messages, responses
from labapp.dialects.common import Body, bound_by_size
from labapp.dialects.in_text import with_written_call
from labapp.dialects.request_settings import with_stated
from labapp.dialects.spec import Api, ModelSpec, Tokens
from methods.core.canonical import Json
from methods.core.chat import Message, Reply, Request


@dataclass(frozen=True, kw_only=True)
class Dialect:
    api: Api
    path: str
    turns: str
    """The field of a body that lists the conversation."""
    own_fields: frozenset[str] = frozenset()
    """What only Assay may set, beyond the fields of Chat Completions."""
    key_header: str = "Authorization"
    sdk: str = "openai"
    """The package that sends it."""
    body: Callable[[ModelSpec, Request, int], dict[str, Json]]
    conversation: Callable[[Body], list[Message]]
    """The turns of a body, read back."""
    prompt_bound: Callable[[Body], int]
    tokens: Callable[[Json], Tokens | None]
    parse: Callable[[Json, Body], Reply | None]

    def reply(self, model: ModelSpec, request: Request, body: Body, document: Json) -> Reply | None:
        """None when the provider, rather than the model, failed to give one."""
        if not (reply := self.parse(document, body)):
            return None
        if request.tools and "tools" not in body:
            reply = with_written_call(reply)
        native = reply.native if "tools" in body and model.hands_back_turns else None
        signed = native and native.model_copy(update={"fingerprint": model.fingerprint})
        return reply.model_copy(update={"native": signed})


DIALECTS: Mapping[str, Dialect] = {
    "chat": Dialect(
        api="chat",
        path="/chat/completions",
        turns="messages",
        body=chat_completions.chat_body,
        conversation=chat_completions.conversation,
        prompt_bound=chat_completions.prompt_bound,
        tokens=chat_completions.read_tokens,
        parse=lambda document, _: chat_completions.read_completion(document),
    ),
    "responses": Dialect(
        api="responses",
        path="/responses",
        turns="input",
        own_fields=frozenset(
            {"input", "store", "background", "conversation", "previous_response_id", "truncation"}
        ),
        body=responses.responses_body,
        conversation=responses.conversation,
        prompt_bound=bound_by_size,
        tokens=responses.read_tokens,
        parse=responses.read_response,
    ),
    "messages": Dialect(
        api="messages",
        path="/messages",
        turns="messages",
        own_fields=frozenset({"system", "cache_control"}),
        key_header="x-api-key",
        sdk="anthropic",
        body=messages.messages_body,
        conversation=messages.conversation,
        prompt_bound=bound_by_size,
        tokens=messages.read_tokens,
        parse=messages.read_message,
    ),
}


def request_body(model: ModelSpec, request: Request, seed: int) -> Body:
    """In the model's own API, with the settings that the protocol states."""
    body = DIALECTS[model.generation.api].body(model, request, seed)
    return with_stated(body, model, request.settings)
