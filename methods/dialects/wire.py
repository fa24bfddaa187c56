"""The Chat Completions body for a request, and the bound on its tokens."""

import json
from collections.abc import Mapping, Sequence

from methods.core.canonical import Json
from methods.core.chat import Message, Request, Shape, assistant, system, user
from methods.dialects.application import is_for_application
from methods.dialects.spec import ModelSpec

PROMPT_ALLOWANCE = 256
"""Tokens reserved for a chat template, beyond one for each byte and 16 for each message."""


def chat_body(model: ModelSpec, request: Request, seed: int) -> dict[str, Json]:
    settings = model.generation
    if request.for_application is not None:
        return {**request.for_application, **({"seed": seed} if settings.send_seed else {})}
    messages = list(request.messages)
    body = {**settings.extra_body, "model": model.model}
    body[settings.output_cap_parameter] = settings.max_output_tokens
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    if settings.send_seed:
        body["seed"] = seed
    if (shape := request.reply_shape) and settings.json_schema:
        schema = {"name": shape.name, "schema": shape.schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif shape:
        rule = f"Reply with one JSON object that fits this schema:\n{json.dumps(shape.schema)}"
        messages = _with_rule(messages, rule)
    if request.tools and settings.tools:
        body["tools"] = [{"type": "function", "function": _function(t)} for t in request.tools]
    elif request.tools:
        messages = _with_rule(
            [_as_text(message) for message in messages], _tool_rule(request.tools)
        )
    return {**body, "messages": messages}


def prompt_bound(body: Mapping[str, Json]) -> int:
    """No byte-level tokenizer makes more tokens than bytes. Tools and schemas count as prompt."""
    if is_for_application(body):
        return len(json.dumps(body)) + PROMPT_ALLOWANCE
    messages, inputs = body.get("messages", ()), body.get("input", ())
    parts = [body.get("tools"), body.get("response_format"), *inputs]
    parts += [message.get(name) for message in messages for name in ("content", "tool_calls")]
    texts = (part if isinstance(part, str) else json.dumps(part) for part in parts if part)
    return sum(len(text.encode(errors="replace")) for text in texts) + (
        16 * (len(messages) + len(inputs)) + PROMPT_ALLOWANCE
    )


def _function(tool: Shape) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def _tool_rule(tools: Sequence[Shape]) -> str:
    listed = "\n".join(json.dumps(_function(tool)) for tool in tools)
    form = '{"tool": NAME, "arguments": {...}}'
    return f"To use a tool, reply with one JSON object and nothing else: {form}\nTools:\n{listed}"


def _with_rule(messages: Sequence[Message], rule: str) -> list[Message]:
    # Many chat templates allow one system message only, and only at the start.
    if messages and messages[0]["role"] == "system":
        return [system(f"{messages[0]['content']}\n\n{rule}"), *messages[1:]]
    return [system(rule), *messages]


def _as_text(message: Message) -> Message:
    if message["role"] == "tool":
        return user(f"The tool returned:\n{message['content']}")
    if calls := message.get("tool_calls"):
        functions = (call["function"] for call in calls)
        lines = (
            f'{{"tool": {json.dumps(f["name"])}, "arguments": {f["arguments"]}}}' for f in functions
        )
        return assistant("\n".join(lines))
    return message
