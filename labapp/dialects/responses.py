"""OpenAI's Responses API. Nothing is stored there, so each request holds the whole conversation."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from labapp.dialects import common
from labapp.dialects.in_text import tool_call, within
from labapp.dialects.spec import Count, ModelSpec, Tokens
from methods.core.canonical import Json
from methods.core.chat import Flaw, Message, Part, Reply, Request, assistant, system, text_of

if TYPE_CHECKING:
    from openai.types import responses as sdk

INCOMPLETE: dict[str | None, Flaw] = {"max_output_tokens": "cut_off", "content_filter": "filtered"}
CALLS = ("function_call", "custom_tool_call")
"""The second takes free text, as Codex's patches do."""


def responses_body(model: ModelSpec, request: Request, seed: int) -> dict[str, Json]:
    """This API takes no seed."""
    settings, extra = model.generation, dict(model.generation.extra_body)
    request = within(settings, request)
    body: sdk.response_create_params.ResponseCreateParamsBase = {
        "model": model.model,
        "max_output_tokens": settings.max_output_tokens,
        "store": False,
    }
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    if effort := extra.pop("reasoning_effort", None):  # Its name in Chat Completions.
        body["reasoning"] = {"effort": effort}
    if shape := request.reply_shape:
        form: sdk.ResponseFormatTextJSONSchemaConfigParam = {
            "type": "json_schema",
            "name": shape.name,
            "schema": shape.schema,
            "strict": True,
        }
        body["text"] = extra.get("text", {}) | {"format": form}
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
                "strict": tool.strict,
            }
            for tool in request.tools
        ]
    items = [item for message in request.messages for item in _items(model, message)]
    # A conversation that goes on is served by the provider's own mark, at its end.
    if settings.cache_marks and not request.tools:
        body["prompt_cache_options"] = {"mode": "explicit"}
        _mark(items)
    return {**extra, **body, "input": items}


def _items(model: ModelSpec, message: Message) -> list[Json]:
    if message["role"] == "tool":
        output = {"call_id": message["tool_call_id"], "output": message["content"]}
        return [{"type": "function_call_output", **output}]
    calls: list[sdk.ResponseFunctionToolCallParam] = [
        {
            "type": "function_call",
            "call_id": call["id"],
            "name": call["function"]["name"],
            "arguments": call["function"]["arguments"],
        }
        for call in message.get("tool_calls", ())
    ]
    if native := common.native_of(message, model):
        mended = iter(calls)
        return [i | next(mended) if i["type"] == "function_call" else i for i in native.parts]
    content = text if isinstance(text := message["content"], str) else [*map(_part, text)]
    said = {"type": "message", "role": message["role"], "content": content}
    return [said, *calls] if content or not calls else [*calls]


def _part(part: Part) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    image = part["image_url"]
    return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}


def _mark(items: list[Json]) -> None:
    roles = [item.get("role", "") for item in items]
    for point in common.cache_points(roles, goes_on=False):
        point -= roles[point] == "assistant"  # Only input takes a mark.
        text = items[point].get("content")
        if roles[point] in ("system", "user") and text and isinstance(text, str):
            part: sdk.ResponseInputTextParam = {"type": "input_text", "text": text}
            part["prompt_cache_breakpoint"] = {"mode": "explicit"}
            items[point]["content"] = [part]


def conversation(body: common.Body) -> list[Message]:
    turns = [system(body["instructions"])] if body.get("instructions") else []
    for item in body["input"]:
        if (kind := item.get("type", "message")) == "message":
            turns.append({"role": item["role"], "content": common.content_of(item["content"])})
        elif kind in (f"{call}_output" for call in CALLS):
            output = text_of(item["output"])
            turns.append({"role": "tool", "tool_call_id": item["call_id"], "content": output})
        elif kind in CALLS:
            if not turns or turns[-1]["role"] != "assistant":
                turns.append(assistant(""))
            given = item.get("arguments", item.get("input"))
            call = tool_call(0, item["call_id"], item["name"], given)
            turns[-1].setdefault("tool_calls", []).append(call.in_message())
    return turns


class _Usage(BaseModel):
    input_tokens: Count
    output_tokens: Count
    input_tokens_details: common.TokenDetails | None = None
    output_tokens_details: common.TokenDetails | None = None


class _Item(BaseModel):
    type: str
    phase: str | None = None
    content: list[common.TextPart] | None = None
    summary: list[common.TextPart] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Json = None
    input: Json = None


class _Incomplete(BaseModel):
    reason: str | None = None


class _Response(BaseModel):
    model: str | None = None
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    output: list[_Item]


def read_tokens(document: Json) -> Tokens | None:
    try:
        usage = _Usage.model_validate(document["usage"])
    except (ValidationError, KeyError, TypeError):
        return None
    read, wrote = usage.input_tokens_details or common.TokenDetails(), usage.output_tokens_details
    return Tokens.reported(
        usage.input_tokens,
        usage.output_tokens,
        read.cached_tokens,
        read.cache_write_tokens,
        wrote.reasoning_tokens if wrote else 0,
    )


def read_response(document: Json, body: common.Body) -> Reply | None:
    try:
        response = _Response.model_validate(document)
    except ValidationError:
        return None
    flaw = INCOMPLETE.get((response.incomplete_details or _Incomplete()).reason)
    if document.get("error") or (response.status not in (None, "completed") and not flaw):
        return None
    # llama.cpp and Ollama call a reply completed even when the cap has cut it off.
    if (used := read_tokens(document)) and used.output == body["max_output_tokens"]:
        flaw = flaw or "cut_off"
    said, thoughts, calls = (
        [item for item in response.output if item.type in kinds]
        for kinds in (["message"], ["reasoning"], CALLS)
    )
    parts = [p for item in said if item.phase != "commentary" or calls for p in item.content or ()]
    reply = common.reply_of(
        "".join(part.text or "" for part in parts),
        reasoning="\n".join(p.text or "" for i in thoughts for p in i.content or i.summary or ()),
        refusal="".join(part.refusal or "" for part in parts),
        calls=[
            tool_call(n, c.call_id, c.name, c.arguments or c.input) for n, c in enumerate(calls)
        ],
        flaw=flaw,
        model=response.model,
        native=[common.without_nulls(item) for item in document["output"] if not _is_bare_id(item)],
    )
    return reply.model_copy(update={"native": None}) if reply.flaw else reply


def _is_bare_id(item: Json) -> bool:
    """Such reasoning could only be looked up at the provider, which has stored none."""
    return item["type"] == "reasoning" and not (
        item.get("encrypted_content") or item.get("content")
    )
