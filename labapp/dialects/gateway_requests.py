"""Limiting another program's request to the frozen model, its cap, and what can be metered.

Only listed fields and tools go on, so that what a provider adds next year is not let through.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from labapp.dialects.apis import DIALECTS
from labapp.dialects.common import bound_by_size
from labapp.dialects.spec import ModelSpec, Tokens
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.images import MOST_TOKENS

Fields = dict[str, Json]

_SHARED = "stream temperature top_p tools tool_choice"
_OPENAI = f"{_SHARED} parallel_tool_calls reasoning top_logprobs prompt_cache_key stream_options"
KEPT = {
    "chat": f"{_OPENAI} messages seed stop response_format reasoning_effort verbosity logprobs "
    "logit_bias frequency_penalty presence_penalty functions function_call top_k min_p "
    "repetition_penalty chat_template_kwargs thinking".split(),
    "responses": f"{_OPENAI} input instructions text include truncation".split(),
    "messages": f"{_SHARED} messages system stop_sequences top_k thinking output_config "
    "output_format context_management cache_control".split(),
}
CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
UNREMARKED = {*CAPS, "model", "n", "store", "user", "metadata", "client_metadata"}
"""Replaced or left out, and nobody will miss them."""
STORED = ("previous_response_id", "conversation", "prompt", "container", "background")
"""They bring in text that the request does not hold, and so that no reservation covers."""
OWN_TOOLS = {
    "chat": ("function",),
    "responses": ("function", "custom", "namespace", "apply_patch", "local_shell"),
    "messages": ("custom", "bash_", "text_editor_", "memory_"),
}
"""How the types begin of the tools that the program runs itself. The provider runs any other."""
IMAGES = ("image", "image_url", "input_image")
UNBOUNDED = ("file", "input_file", "input_audio", "input_video", "video_url", "item_reference")
LEAST_THINKING = 1024
"""Anthropic takes no smaller budget for it."""


@dataclass(frozen=True)
class Confined:
    body: Fields
    bound: Tokens
    removed: list[str]
    """The fields and the hosted tools that were taken out."""


def confine(model: ModelSpec, api: str, asked: Fields) -> Confined:
    """Raises AssayError for what cannot be bounded, and anything at all for a malformed body."""
    settings, turns = model.generation, DIALECTS[api].turns
    for name in filter(asked.get, STORED):
        raise AssayError(f"The gateway takes no `{name}`. Send the whole conversation each time.")
    if asked.get("n") not in (None, 1):
        raise AssayError("The gateway gives one reply to a call, so `n` must be 1.")
    given = {name: value for name, value in asked.items() if value is not None}
    body = {name: value for name, value in given.items() if name in KEPT[api]}
    removed = sorted(given.keys() - body.keys() - UNREMARKED)
    if api == "responses" and isinstance(body[turns], str):
        body[turns] = [{"type": "message", "role": "user", "content": body[turns]}]
    if not body[turns] or not isinstance(body[turns], list):
        raise AssayError(f"`{turns}` must be a list of turns.")
    parts = list(_parts([*body[turns], {"content": body.get("system")}]))
    for holder in (body, *parts):
        removed += _remove_hosted_tools(api, holder)
    if not any(holder.get("tools") for holder in (body, *parts)):
        body = {name: value for name, value in body.items() if "tool" not in name}
    images = [data for part in parts if (data := _image_data(part))]
    for marked in (body, *parts, *body.get("tools", ())):
        (marked.get("cache_control") or {}).pop("ttl", None)  # A longer one has another price.

    cap = min([settings.max_output_tokens, *(given[name] for name in CAPS if name in given)])
    if type(cap) is not int or cap < 1:
        raise AssayError("The output cap must be a whole number above 0.")
    body = FORCED[api](model, body | _frozen_fields(model, api), cap) | {"model": model.model}
    size = bound_by_size(body) + sum(MOST_TOKENS - len(data) for data in images)
    return Confined(body, Tokens(size, cap), removed)


def _parts(items: Json) -> Iterator[Fields]:
    """Each turn and each part of one, those inside a tool's result too."""
    for item in items if isinstance(items, list) else ():
        yield item
        for name in ("content", "output"):
            yield from _parts(item.get(name))


def _is_own(api: str, tool: Fields) -> bool:
    kind = tool.get("type") or "custom"
    return kind.startswith(OWN_TOOLS[api]) or (kind, tool.get("execution")) == (
        "tool_search",
        "client",
    )


def _remove_hosted_tools(api: str, holder: Fields) -> list[str]:
    added = holder["tool"].get("definition") if holder.get("type") == "tool_addition" else None
    if added and not _is_own(api, added):
        raise AssayError(f"The gateway allows no hosted tool, such as {added['type']}.")
    if not (tools := holder.get("tools")):
        return []
    holder["tools"] = [tool for tool in tools if _is_own(api, tool)]
    return [str(tool.get("type")) for tool in tools if not _is_own(api, tool)]


def _image_data(part: Fields) -> str:
    """Of an image, which must be inline: the provider would fetch any other from the network."""
    kind, source = part.get("type"), part.get("source")
    if kind in UNBOUNDED or (kind == "document" and part["source"]["type"] != "text"):
        raise AssayError(f"The gateway takes text and images, and cannot bound a {kind}'s cost.")
    if kind not in IMAGES:
        return ""
    if source and source["type"] == "base64":
        return str(source["data"])
    url = link["url"] if isinstance(link := part.get("image_url"), dict) else link
    if source or not str(url).startswith("data:"):
        raise AssayError("The gateway takes an image only as inline data.")
    return str(url)


def _frozen_fields(model: ModelSpec, api: str) -> Fields:
    extra = dict(model.generation.extra_body)
    if extra and api != model.generation.api:
        raise AssayError(
            f"The extra body of {model.name} is for the {model.generation.api} API, and this call "
            f"uses the {api} API. Register the model with --api {api}."
        )
    return extra


def _for_chat(model: ModelSpec, body: Fields, cap: int) -> Fields:
    return body | {model.generation.output_cap_parameter: cap}


def _for_responses(model: ModelSpec, body: Fields, cap: int) -> Fields:
    if effort := body.pop("reasoning_effort", None):  # Its name in Chat Completions.
        body["reasoning"] = body.get("reasoning", {}) | {"effort": effort}
    return body | {"max_output_tokens": cap, "store": False}


def _for_messages(model: ModelSpec, body: Fields, cap: int) -> Fields:
    # Other edits, such as compaction, have the model write more than the cap, on a bill apart.
    edits = body.pop("context_management", {}).get("edits", ())
    edits = [edit for edit in edits if edit["type"].startswith("clear_")]
    if body.get("thinking", {}).get("budget_tokens", 0) >= cap:
        body["thinking"] = body["thinking"] | {"budget_tokens": cap - 1}
        if cap <= LEAST_THINKING:
            del body["thinking"]
            edits = [edit for edit in edits if "thinking" not in edit["type"]]
    return body | {"max_tokens": cap} | ({"context_management": {"edits": edits}} if edits else {})


FORCED = {"chat": _for_chat, "responses": _for_responses, "messages": _for_messages}
