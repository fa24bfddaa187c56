"""What the gateway makes of a request. The first two are shaped as the real programs send them."""

import json
from types import SimpleNamespace

import pytest

from labapp.catalog.models import LanguageModel
from labapp.gateway.relaying import relay
from methods.core.errors import AssayError
from methods.core.images import MOST_TOKENS

ASKED = [{"role": "user", "content": "Fix it"}]
PATCH = {"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": "*** Begin"}
CODEX = {
    "model": "dearer",
    "stream": True,
    "input": [
        {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Be"}]},
        {"type": "additional_tools", "role": "developer", "tools": [{"type": "mcp"}]},
        PATCH,
        {"type": "custom_tool_call_output", "call_id": "c", "output": [{"text": "Done"}]},
    ],
    "tools": [
        {"type": "function", "name": "exec_command"},
        {"type": "custom", "name": "apply_patch"},
        {"type": "namespace", "name": "goals", "tools": [{"type": "function", "name": "get_goal"}]},
        {"type": "tool_search", "execution": "client"},
        {"type": "web_search", "external_web_access": True},
    ],
    "reasoning": {"summary": "auto"},
    "service_tier": "priority",
    "client_metadata": {"turn_id": "01a2"},
}
CLAUDE_CODE = {
    "model": "dearer",
    "system": [{"type": "text", "text": "Be", "cache_control": {"type": "ephemeral", "ttl": "1h"}}],
    "messages": ASKED,
    "tools": [{"name": "Bash"}, {"type": "web_search_20250305", "name": "web_search"}],
    "max_tokens": 32000,
    "thinking": {"type": "enabled", "budget_tokens": 31999},
    "context_management": {
        "edits": [{"type": "clear_thinking_20251015"}, {"type": "compact_20260112"}]
    },
    "mcp_servers": [{"name": "docs"}],
}


def relayed(api, body, /, **settings):
    live = LanguageModel(name="m", model="frozen", base_url="http://127.0.0.1/v1", **settings)
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return relay(SimpleNamespace(live=live, spec=live.spec()), api, data, {})


def test_codex_gets_the_frozen_model_a_cap_and_no_hosted_tool():
    found = relayed("responses", CODEX, api="responses", extra_body={"reasoning_effort": "low"})
    body = found.call.body
    assert (body["model"], body["max_output_tokens"], body["store"]) == ("frozen", 4096, False)
    assert body["tools"] == CODEX["tools"][:4] and body["input"][1]["tools"] == []
    assert body["reasoning"] == {"summary": "auto", "effort": "low"}
    assert found.removed == ["service_tier", "web_search", "mcp"] and "service_tier" not in body
    _, call, result = found.call.dialect.conversation(body)
    assert (call["tool_calls"][0]["function"]["arguments"], result["content"]) == (
        "*** Begin",
        "Done",
    )


def test_tools_that_are_listed_in_a_turn_keep_their_settings():
    tools = {"type": "additional_tools", "tools": [{"type": "custom", "name": "exec"}]}
    body = relayed("responses", {"input": [tools, *ASKED], "parallel_tool_calls": False}).call.body
    assert body["parallel_tool_calls"] is False


def test_claude_codes_cap_is_lowered_and_its_thinking_with_it():
    body = (found := relayed("messages", CLAUDE_CODE)).call.body
    assert (body["max_tokens"], body["thinking"]["budget_tokens"]) == (4096, 4095)
    assert body["context_management"] == {"edits": [{"type": "clear_thinking_20251015"}]}
    assert body["tools"] == [{"name": "Bash"}] and "ttl" not in json.dumps(body)
    assert found.removed == ["mcp_servers", "web_search_20250305"]
    small = relayed("messages", CLAUDE_CODE, max_output_tokens=1024).call.body
    assert not small.keys() & {"thinking", "context_management"}


def test_a_smaller_cap_stands_and_an_image_is_bounded_as_one():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 10**6}}
    turns = [{"role": "user", "content": [image]}]
    call = relayed("chat", {"messages": turns, "max_completion_tokens": 7}).call
    assert call.body == {"model": "frozen", "messages": turns, "max_tokens": 7}
    assert call.bound().output == 7 and MOST_TOKENS < call.bound().input < MOST_TOKENS + 1000


def saying(part):
    return {"messages": [{"role": "user", "content": [part]}]}


LINKED = {"type": "image", "source": {"type": "url", "url": "http://127.0.0.1/a.png"}}
ADDED = {"type": "tool_addition", "tool": {"definition": {"type": "web_fetch_20250910"}}}


@pytest.mark.parametrize(
    ("api", "body", "message"),
    [
        ("responses", {"input": "a", "previous_response_id": "r"}, "whole conversation"),
        ("responses", {"input": [{"type": "item_reference", "id": "r"}]}, "cannot bound"),
        ("chat", {"messages": ASKED, "n": 50}, "must be 1"),
        ("chat", {"messages": ASKED, "max_tokens": -1}, "above 0"),
        ("chat", saying({"type": "file", "file": {"file_id": "f"}}), "cannot bound"),
        ("messages", saying({"type": "tool_result", "content": [LINKED]}), "inline"),
        ("messages", saying(ADDED), "no hosted tool"),
        ("chat", {"messages": "Fix it"}, "list of turns"),
        ("chat", {"messages": [3]}, "no request of the chat API"),
        ("chat", b'{"messages": [{"role": "user"}], "top_p": 1e999}', "no request"),
        ("chat", b"[" * 10_000, "no request"),
    ],
    ids=range(11),
)
def test_what_cannot_be_bounded_or_read_is_refused(api, body, message):
    with pytest.raises(AssayError, match=message):
        relayed(api, body)


def test_frozen_settings_are_never_dropped_for_another_api():
    with pytest.raises(AssayError, match="--api responses"):
        relayed("responses", CODEX, extra_body={"reasoning_effort": "low"})
