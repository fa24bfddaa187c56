"""One scripted reply as each API writes it, whole and as a stream."""

import json
from typing import NamedTuple


class Counts(NamedTuple):
    input: int
    output: int
    cached: int
    cache_write: int
    reasoning: int


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def completion(raw, say, used, signature):
    calls = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(a)}}
        for n, (name, a) in enumerate(say.tool_calls)
    ]
    message = {"role": "assistant", "content": say.text, "tool_calls": calls or None} | say.extra
    return {
        **{"id": "chat", "object": "chat.completion", "created": 0, "model": raw["model"]},
        "choices": [{"index": 0, "message": message, "finish_reason": say.finish_reason}],
        "usage": {
            "prompt_tokens": used.input,
            "completion_tokens": used.output,
            "total_tokens": used.input + used.output,
            "prompt_tokens_details": {
                "cached_tokens": used.cached,
                "cache_write_tokens": used.cache_write,
            },
            "completion_tokens_details": {"reasoning_tokens": used.reasoning},
        },
    }


def chunks(whole):
    [choice], head = whole["choices"], whole | {"object": "chat.completion.chunk", "usage": None}
    message = choice["message"]
    deltas = [{"role": "assistant"}]
    for name in ("reasoning_content", "content", "refusal"):
        deltas += [{name: part} for part in halves(message.get(name) or "") if part]
    for n, call in enumerate(message["tool_calls"] or ()):
        first, rest = halves(call["function"]["arguments"])
        start = call | {"index": n, "function": call["function"] | {"arguments": first}}
        deltas += [
            {"tool_calls": [start]},
            {"tool_calls": [{"index": n, "function": {"arguments": rest}}]},
        ]
    yield from (head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield head | {"choices": [], "usage": whole["usage"]}


def response(raw, say, used, signature):
    thought = {"type": "summary_text", "text": "A thought."}
    output = [
        {"type": "reasoning", "id": "rs", "summary": [thought], "encrypted_content": "sealed"}
    ]
    part = {"type": "output_text", "text": say.text, "annotations": []}
    if "refusal" in say.extra:
        part = {"type": "refusal", **say.extra}
    if say.text or say.extra:
        output.append(
            {
                "type": "message",
                "id": "msg",
                "role": "assistant",
                "status": "completed",
                "content": [part],
            }
        )
    output += [
        {
            "type": "function_call",
            "id": f"fc{n}",
            "call_id": f"c{n}",
            "name": name,
            "arguments": json.dumps(a),
        }
        for n, (name, a) in enumerate(say.tool_calls)
    ]
    reason = {"stop": None, "length": "max_output_tokens"}.get(say.finish_reason, say.finish_reason)
    return {
        **{"id": "resp", "object": "response", "created_at": 0, "model": raw["model"]},
        **{"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "output": output},
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "usage": {
            "input_tokens": used.input,
            "output_tokens": used.output,
            "total_tokens": used.input + used.output,
            "input_tokens_details": {
                "cached_tokens": used.cached,
                "cache_write_tokens": used.cache_write,
            },
            "output_tokens_details": {"reasoning_tokens": used.reasoning},
        },
    }


def response_events(whole):
    begun = whole | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "sequence_number": 0, "response": begun}
    yield {"type": f"response.{whole['status']}", "sequence_number": 1, "response": whole}


def message(raw, say, used, signature):
    content = [{"type": "thinking", "thinking": "A thought.", "signature": signature}]
    content += [{"type": "text", "text": say.text}] if say.text else []
    content += [
        {"type": "tool_use", "id": f"c{n}", "name": name, "input": arguments}
        for n, (name, arguments) in enumerate(say.tool_calls)
    ]
    endings = {"stop": "tool_use" if say.tool_calls else "end_turn", "length": "max_tokens"}
    return {
        **{"id": "msg", "type": "message", "role": "assistant", "model": raw["model"]},
        "content": content,
        "stop_reason": "refusal"
        if say.extra
        else endings.get(say.finish_reason, say.finish_reason),
        "usage": {
            "input_tokens": used.input - used.cached - used.cache_write,
            "cache_read_input_tokens": used.cached,
            "cache_creation_input_tokens": used.cache_write,
            "output_tokens": used.output,
            "output_tokens_details": {"thinking_tokens": used.reasoning},
        },
    }


def message_events(whole):
    usage = whole["usage"]
    begun = whole | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": begun}
    for index, block in enumerate(whole["content"]):
        texts = [name for name in ("thinking", "signature", "text") if name in block]
        deltas = [{"type": f"{n}_delta", n: part} for n in texts for part in halves(block[n])]
        empty = block | dict.fromkeys(texts, "")
        if "input" in block:
            parts, empty["input"] = halves(json.dumps(block["input"])), {}
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    last = {"output_tokens": usage["output_tokens"], "input_tokens": None}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": last}
    yield {"type": "message_stop"}


WRITERS = {
    "chat": (completion, chunks),
    "responses": (response, response_events),
    "messages": (message, message_events),
}
