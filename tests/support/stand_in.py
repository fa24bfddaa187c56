"""A scripted provider that speaks all three APIs, plainly or as a stream.

Each request and each reply is checked against the types of the provider's own SDK. Scripts see
every request as Chat Completions, so one script serves all three. Nothing here uses the dialects.
"""

import json
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name

from aiohttp import web
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from pydantic import ConfigDict, TypeAdapter

from methods.core.canonical import digest
from tests.support import replies
from tests.support.provider import Http, Say, ScriptedProvider, Seen

APIS = {"chat/completions": "chat", "responses": "responses", "messages": "messages"}
TYPES = {
    "chat": (
        "openai.types.chat:CompletionCreateParams",
        "openai.types.chat:ChatCompletion",
        "openai.types.chat:ChatCompletionChunk",
    ),
    "responses": (
        "openai.types.responses:ResponseCreateParams",
        "openai.types.responses:Response",
        "openai.types.responses:ResponseStreamEvent",
    ),
    "messages": (
        "anthropic.types:MessageCreateParams",
        "anthropic.types:Message",
        "anthropic.types:RawMessageStreamEvent",
    ),
}
"""Of a request, a reply and an event."""


@cache
def request_validator(api):
    # As a JSON schema, since pydantic would check the SDKs' iterables only when they are read.
    strict = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    return Draft202012Validator(
        TypeAdapter(resolve_name(TYPES[api][0]), config=strict).json_schema()
    )


@cache
def adapter(name):
    return TypeAdapter(resolve_name(name))


def skeleton(value):
    """Requests that differ only in their texts need to be checked just once."""
    if isinstance(value, dict):
        return digest({k: v if k in ("type", "role") else skeleton(v) for k, v in value.items()})
    return (
        sorted(set(map(str, map(skeleton, value))))
        if isinstance(value, list)
        else type(value).__name__
    )


@dataclass
class Asked(Seen):
    raw: dict = field(default_factory=dict)
    api: str = ""
    query: dict = field(default_factory=dict)


class StandIn(ScriptedProvider):
    def __init__(self, script):
        super().__init__(script)
        self.faults, self.checks_requests, self._checked = [], True, set()
        self.cached = self.cache_write = self.reasoning = 0
        """Tokens that each reply reports, within its 100 of input and 20 of output."""

    async def _handle(self, request):
        try:
            return await self._answer(request)
        except Exception as error:
            self.faults.append(repr(error)[:2000])
            return web.Response(status=400, text="the stand-in found a fault")

    async def _answer(self, request):
        api, raw = APIS[request.match_info["endpoint"]], await request.json()
        if self.checks_requests and (form := skeleton(raw)) not in self._checked:
            error = best_match(request_validator(api).iter_errors(raw))
            assert not error, (error.json_path, error.message)
            self._checked.add(form)
        body = {"chat": from_chat, "responses": from_responses, "messages": from_messages}[api](raw)
        self.requests.append(
            seen := Asked(body, request.headers.copy(), 0, 0, raw, api, dict(request.query))
        )
        reply = self.script(seen)
        if isinstance(reply, Http):
            return web.Response(status=reply.status, text=reply.body, headers=reply.headers)
        size = len(json.dumps(body["messages"]))
        counts = replies.Counts(
            max(100, size // 4), 20, self.cached, self.cache_write, self.reasoning
        )
        write, stream = replies.WRITERS[api]
        document = write(
            raw, reply if isinstance(reply, Say) else Say(reply), counts, signature(raw)
        )
        if not raw.get("stream"):
            adapter(TYPES[api][1]).validate_python(document)
            return web.json_response(document)
        events = list(stream(document))
        for event in events:
            adapter(TYPES[api][2]).validate_python(event)
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return web.Response(
            text=text + "data: [DONE]\n\n" * (api == "chat"), content_type="text/event-stream"
        )


def signature(raw, turns=None):
    """Anthropic signs thinking with all that came before it, cache marks apart."""
    before = json.dumps([raw.get("system"), raw.get("tools"), raw.get("messages", [])[:turns]])
    return digest(json.loads(before.replace(', "cache_control": {"type": "ephemeral"}', "")))


def text(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def as_chat(raw, messages, tools, schema, name):
    body = {"model": raw["model"], "messages": messages}
    if tools:
        body["tools"] = [{"function": {"name": tool["name"]}} for tool in tools]
    return body | ({"response_format": {"json_schema": {"name": name}}} if schema else {})


def call(given_id, name, arguments):
    return {"id": given_id, "function": {"name": name, "arguments": arguments}}


def from_chat(raw):
    return raw | {"messages": [m | {"content": text(m["content"])} for m in raw["messages"]]}


def from_responses(raw):
    assert raw["store"] is False
    turns, before = [], {}
    for item in raw["input"]:
        if item["type"] == "reasoning":
            assert item["encrypted_content"] == "sealed"
            turns.append({"role": "assistant", "content": ""})
        elif item["type"] == "function_call_output":
            turns.append({"role": "tool", "content": item["output"]})
        elif item["type"] == "function_call":
            assert before.get("id"), "a function call was sent without its reasoning"
            turns[-1].setdefault("tool_calls", []).append(
                call(item["call_id"], item["name"], item["arguments"])
            )
        elif before.get("type") == "reasoning":
            turns[-1]["content"] = text(item["content"])
        else:
            turns.append({"role": item["role"], "content": text(item["content"])})
        before = item
    form = raw.get("text", {}).get("format", {})
    return as_chat(raw, turns, raw.get("tools"), form, form.get("name"))


def from_messages(raw):
    assert json.dumps(raw).count('"cache_control"') <= 4
    turns = [{"role": "system", "content": text(raw["system"])}] if "system" in raw else []
    for n, turn in enumerate(raw["messages"]):
        assert turn["role"] == ("user", "assistant")[n % 2]
        said = {"role": turn["role"], "content": text(turn["content"])}
        for block in turn["content"]:
            assert block.get("text", "not blank").strip()
            if block["type"] == "thinking":
                assert block["signature"] == signature(raw, n), "bound to a different conversation"
            elif block["type"] == "tool_result":
                turns.append({"role": "tool", "content": block["content"]})
            elif block["type"] == "tool_use":
                said.setdefault("tool_calls", []).append(
                    call(block["id"], block["name"], json.dumps(block["input"]))
                )
        if said["content"] or turn["role"] == "assistant":
            turns.append(said)
    schema = raw.get("output_config", {}).get("format", {}).get("schema", {})
    assert not any(f'"{word}":' in json.dumps(schema) for word in ("minimum", "maxLength"))
    return as_chat(raw, turns, raw.get("tools"), schema, schema.get("title", "").lower())
