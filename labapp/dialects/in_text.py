"""Schemas and tools for a model that has neither: asked for in words, and read from its text."""

import json
from collections.abc import Sequence
from dataclasses import replace

from labapp.dialects.spec import Generation
from methods.core.canonical import Json
from methods.core.chat import Message, Reply, Request, Shape, ToolCall, assistant, system, user
from methods.core.structured import first_json


def within(settings: Generation, request: Request) -> Request:
    """The request, with whatever the model lacks put into its messages."""
    if (shape := request.reply_shape) and not settings.json_schema:
        rule = f"Reply with one JSON object that fits this schema:\n{json.dumps(shape.schema)}"
        request = replace(request, messages=_with_rule(request.messages, rule), reply_shape=None)
    if request.tools and not settings.tools:
        messages = _with_rule([*map(_as_text, request.messages)], _tool_rule(request.tools))
        # A server that follows a schema then leaves the model no way to talk instead.
        held = request.needs_a_call and settings.json_schema
        shape = _any_call(request.tools) if held else request.reply_shape
        request = replace(request, messages=messages, tools=(), reply_shape=shape)
    return request


def with_written_call(reply: Reply) -> Reply:
    written = first_json(reply.text)
    if not written or not isinstance(written.get("tool"), str):
        return reply
    call = tool_call(0, None, written["tool"], written.get("arguments"))
    return reply.model_copy(update={"tool_calls": (call,)})


def tool_call(index: int, given_id: str | None, name: str | None, arguments: Json) -> ToolCall:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return ToolCall(id=given_id or f"call_{index}", name=name or "", arguments=text or "{}")


def function_of(tool: Shape) -> Json:
    strict = {"strict": True} if tool.strict else {}
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema, **strict}


def _tool_rule(tools: Sequence[Shape]) -> str:
    listed = "\n".join(json.dumps(function_of(tool)) for tool in tools)
    form = '{"tool": NAME, "arguments": {...}}'
    return f"To use a tool, reply with one JSON object and nothing else: {form}\nTools:\n{listed}"


def _any_call(tools: Sequence[Shape]) -> Shape:
    calls = [
        {
            "type": "object",
            "properties": {"tool": {"enum": [tool.name]}, "arguments": tool.schema},
            "required": ["tool", "arguments"],
            "additionalProperties": False,
        }
        for tool in tools
    ]
    # A reference is resolved from the root, which is no longer the tool's own schema.
    shared = {name: part for tool in tools for name, part in tool.schema.get("$defs", {}).items()}
    return Shape("tool_call", {"anyOf": calls, "$defs": shared})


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
