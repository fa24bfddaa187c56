"""Providers' own rules for requests and replies, against stand-ins that enforce them."""

import json
import re

import pytest

from labapp.dialects.apis import DIALECTS
from labapp.dialects.presets import quirk_of
from labapp.evidence.verify import verify
from labapp.providers.endpoints import ModelEndpoint
from labapp.providers.streams import join_chunks
from methods.core.chat import Request, Shape, ToolCall, assistant, user
from tests.support.provider import Http
from tests.support.world import scripted_model, spelled, tickets

TOOL = Shape("look", {"type": "object", "properties": {}})
IDS = ("call_1", "call_2", "Kept12345")
EARLIER = [
    user("Look up the white form."),
    assistant("")
    | {"tool_calls": [ToolCall(id=i, name="look", arguments="{}").in_message() for i in IDS]},
    *(
        {"role": "tool", "tool_call_id": each, "content": "Nothing on the white form."}
        for each in IDS
    ),
    assistant("general"),
]


def has_good_ids(turns):
    asked = [call["id"] for turn in turns for call in turn.get("tool_calls", ())]
    answered = [turn["tool_call_id"] for turn in turns if turn["role"] == "tool"]
    is_good = all(re.fullmatch("[a-zA-Z0-9]{9}", each) for each in asked)
    return is_good and asked == answered and len(set(asked)) == 3 and asked[2] == IDS[2]


RULES = {
    "gemini": lambda turns: all(
        turn["tool_calls"][0].get("extra_content", {}).get("google", {}).get("thought_signature")
        == "skip_thought_signature_validator"
        for turn in turns
        if "tool_calls" in turn
    ),
    "deepseek": lambda turns: all(
        "reasoning_content" in turn for turn in turns if turn["role"] == "assistant"
    ),
    "mistral": has_good_ids,
}


@pytest.mark.parametrize("name", RULES)
def test_a_cases_own_tool_calls_are_sent_as_each_provider_needs(small, name):
    rows = [
        {"messages": [*EARLIER, user(f"{spelled(n)} {row['input']}")], "expected": row["expected"]}
        for n, row in enumerate(tickets("heldout", 12))
    ]
    small.cases("heldout", rows)
    small.provider.script = lambda seen: (
        scripted_model(seen) if RULES[name](seen.body["messages"]) else Http(400)
    )
    paused = small.run()
    assert paused.status == "paused"
    small.model("scripted", provider=name)
    run = small.resume(paused)
    assert (run.confirmation["candidate"], verify(run).recomputed_scores) == (1, 24)


def test_a_provider_is_known_by_its_host_and_not_by_a_model_that_another_serves():
    assert quirk_of("", "api.deepseek.com", "m").turn_fields
    assert quirk_of("", "generativelanguage.googleapis.com", "m").first_call_fields
    assert quirk_of("vllm", "127.0.0.1", "Devstral-Small").call_id_length
    assert not quirk_of("groq", "api.groq.com", "deepseek-r1-distill-llama-70b")


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(("name", "is_held"), [("openai", False), ("llama.cpp", True)])
def test_a_choice_of_calls_is_no_schema_for_a_strict_provider(small, api, name, is_held):
    model = small.model("scripted", provider=name, api=api, tools=False)
    request = Request([user("Go.")], tools=[TOOL], needs_a_call=True)
    sent = json.dumps(ModelEndpoint.call(model.spec(), model, request, 1).sent)
    assert ("anyOf" in sent, "To use a tool" in sent) == (is_held, True)


@pytest.mark.parametrize("index", [{}, {"index": 0}])
@pytest.mark.parametrize(
    ("pieces", "calls"),
    [
        ([("a", '{"n": 1}'), ("a", '{"n": 2}')], [("a", '{"n": 1}'), ("a", '{"n": 2}')]),
        ([("a", ""), ("", "{}"), ("a", ""), ("", "{"), ("", "}")], [("a", "{}"), ("a", "{}")]),
        ([("a", ""), ("b", ""), ("", '{"n": 2}')], [("a", "{}"), ("b", '{"n": 2}')]),
        ([("a", {"n": 1}), ("a", {"n": 2})], [("a", '{"n": 1}'), ("a", '{"n": 2}')]),
        ([("a", '{"n": "{}'), ("a", '{}"}'), ("a", "")], [("a", '{"n": "{}{}"}')]),
    ],
)
def test_streamed_calls_without_ids_stay_apart(pieces, calls, index):
    deltas = ({"id": "", "function": {"name": n, "arguments": a}, **index} for n, a in pieces)
    choices = [*({"delta": {"tool_calls": [each]}} for each in deltas), {"finish_reason": "stop"}]
    reply = DIALECTS["chat"].parse(join_chunks({"choices": [each]} for each in choices), {})
    assert [(call.name, call.arguments) for call in reply.tool_calls] == calls
    assert len({call.id for call in reply.tool_calls}) == len(calls)
