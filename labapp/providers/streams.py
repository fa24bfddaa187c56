"""From a streamed reply to the document that a plain request would have got."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import httpx2
import openai

from labapp.dialects.common import is_data, without_nulls
from labapp.dialects.spec import Api
from methods.core.canonical import Json

LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
NAMED_ONCE = ("role", "id", "type", "name", "format")
"""What some servers repeat in every chunk of a stream. Other text is to be joined."""


async def join_stream(api: Api, text: str, client: Any) -> Json:
    """`client` is of the API's own SDK. OpenAI's reads the events, as it needs no names on them."""
    try:
        stream = openai.AsyncStream[Any](cast_to=object, response=_response(text), client=client)
        events = [event async for event in stream]
    except openai.APIError as error:
        return {"error": error.body}
    if api == "messages":
        return await _whole_message(events, client)
    return _whole_response(events) if api == "responses" else join_chunks(events)


def _response(text: str) -> httpx2.Response:
    return httpx2.Response(200, text=f"{text}\n\n", request=httpx2.Request("POST", ""))


async def _whole_message(events: Sequence[Json], client: Any) -> Json:
    import anthropic  # It takes seconds to load, and only this API needs it.

    if not any(e.get("type") == "message_delta" and e["delta"].get("stop_reason") for e in events):
        return {"stop_reason": "interrupted"}  # Its usage so far is not what will be billed.
    named = "".join(f"event: {e.get('type')}\ndata: {json.dumps(e)}\n\n" for e in events)
    event: Any = anthropic.types.RawMessageStreamEvent
    typed = anthropic.AsyncStream[Any](cast_to=event, response=_response(named), client=client)
    joiner = anthropic.AsyncMessageStream[None](typed, anthropic.NOT_GIVEN)
    message = await joiner.get_final_message()
    whole: Json = message.to_dict(mode="json", exclude_none=True, warnings=False)
    # The SDK keeps only the last piece of a signature that comes in several.
    pieces = [e for e in events if e.get("delta", {}).get("type") == "signature_delta"]
    for index, own in groupby(pieces, itemgetter("index")):
        whole["content"][index]["signature"] = "".join(e["delta"]["signature"] for e in own)
    return whole


def _whole_response(events: Iterable[Json]) -> Json:
    """The last event holds all of it."""
    whole: Json = {"status": "interrupted"}
    for event in events:
        if event.get("type") in LAST_EVENTS:
            whole = event["response"]
        elif event.get("type") == "error":
            return {"error": event}
    return whole


def join_chunks(chunks: Iterable[Json]) -> Json:
    """The SDK's own joiner suits OpenAI alone: it joins up a role or an id that chunks repeat."""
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
            if not _is_another_call(earlier, item):
                return _add(earlier, item)
            item["function"]["name"] = item["function"].get("name") or earlier["function"]["name"]
            item = {"id": "", "type": "function", **item}
            break
    return items.append(item)


def _is_another_call(earlier: Json, item: Json) -> bool:
    """Without ids, a new call shows by another name, or by an object after a whole one."""
    before, now = earlier.get("function") or {}, item.get("function") or {}
    if earlier.get("id") or not before.get("name"):
        return False
    if now.get("name") and now["name"] != before["name"]:
        return True
    so_far, more = before.get("arguments") or "", now.get("arguments") or ""
    if not isinstance(so_far, str):  # Some servers send the object itself.
        return bool(more)
    return str(more).lstrip().startswith("{") and so_far.rstrip().endswith("}") and is_data(so_far)


def _parts(content: Json) -> list[Json]:
    if content and isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def append(whole: Json, name: str, more: str) -> None:
    # Taken out first: text that nothing else refers to grows in place, and is not copied each time.
    text = whole.pop(name, None) or ""
    text += more
    whole[name] = text
