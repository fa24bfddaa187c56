import csv
import io
import json

import pytest

from labapp.datasets.reading import Reading, read_table, table_cases
from methods.core.chat import assistant, system, user
from methods.core.errors import AssayError

RULE = "Help with orders."
CALL = {"id": "a", "type": "function", "function": {"name": "track", "arguments": '{"order": 7}'}}
TURNS = [
    user("Order 7?"),
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "Oslo", "tool_call_id": "a"},
]
CHAT = {"model": "m", "messages": [system(RULE), *TURNS]}
COMPLETION = {"choices": [{"message": assistant("In Oslo.")}]}
RESPONSES = {
    "instructions": RULE,
    "input": [
        user("Order 7?"),
        {"type": "function_call", "call_id": "a", **CALL["function"]},
        {"type": "function_call_output", "call_id": "a", "output": "Oslo"},
    ],
}
RESPONSE = {
    "output": [{"type": "message", **assistant([{"type": "output_text", "text": "In Oslo."}])}]
}
MESSAGES = {
    "system": RULE,
    "messages": [
        user("Order 7?"),
        assistant([{"type": "tool_use", "id": "a", "name": "track", "input": {"order": 7}}]),
        user([{"type": "tool_result", "tool_use_id": "a", "content": "Oslo"}]),
    ],
}
IN_PARTS = [
    {"role": "user", "parts": [{"type": "text", "content": "Order 7?"}]},
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "a", "name": "track", "arguments": {"order": 7}}],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": "Oslo"}]},
]
SPAN = {
    "gen_ai.conversation.id": "s",
    "gen_ai.system_instructions": json.dumps([{"type": "text", "content": RULE}]),
    "gen_ai.input.messages": json.dumps(IN_PARTS),
    "gen_ai.output.messages": json.dumps(
        [{"role": "assistant", "parts": [{"type": "text", "content": "In Oslo."}]}]
    ),
}
NUMBERED = {
    "session.id": "s",
    **{
        f"gen_ai.prompt.{n}.{key}": value
        for n, turn in enumerate(CHAT["messages"])
        for key, value in turn.items()
        if key != "tool_calls"
    },
    **{f"gen_ai.prompt.2.tool_calls.0.{k}": v for k, v in {"id": "a", **CALL["function"]}.items()},
    "gen_ai.completion.0.content": "In Oslo.",
}
GENERATION = {"type": "GENERATION", "input": CHAT["messages"], "output": assistant("In Oslo.")}


def otlp(attributes):
    typed = [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()]
    spans = [{"name": "GET /", "traceId": "t"}, {"traceId": "t", "attributes": typed}]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def as_csv(record):
    cells = [v if isinstance(v, str) else json.dumps(v) for v in record.values()]
    csv.writer(text := io.StringIO()).writerows([record, cells])
    return text.getvalue()


def read(name, content, **settings):
    text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
    table = read_table(name, text.encode(), reading := Reading(**settings))
    return table, table_cases(table, reading.columns)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", [{**CHAT, "session_id": "s", "response": COMPLETION}]),
        ("a.jsonl", [{"request": {**CHAT, "user": "s"}, "response": json.dumps(COMPLETION)}]),
        (
            "a.jsonl",
            [{"body": {**CHAT, "metadata": {"session_id": "s"}}, "response": {"body": COMPLETION}}],
        ),
        ("a.jsonl", [{"request": RESPONSES, "response": RESPONSE, "thread_id": "s"}]),
        (
            "a.jsonl",
            [
                {
                    "request": MESSAGES,
                    "response": assistant([{"type": "text", "text": "In Oslo."}]),
                    "session": "s",
                }
            ],
        ),
        ("a.jsonl", [otlp(SPAN)]),
        ("a.json", [otlp(NUMBERED)]),
        ("a.jsonl", [{"name": "chat", "attributes": SPAN}]),
        (
            "a.jsonl",
            [
                {**GENERATION, "trace_id": "t", "session_id": "s"},
                {"type": "SPAN", "input": "x", "trace_id": "t"},
            ],
        ),
        ("a.csv", as_csv({**GENERATION, "traceId": "s"})),
        ("a.json", [{"trace": {"sessionId": "s"}, "observations": [GENERATION], "scores": []}]),
    ],
    ids=range(11),
)
def test_every_kind_of_log_gives_the_same_case(name, content):
    table, [case] = read(name, content)
    assert (case.messages, case.group, case.expected) == (TURNS, "s", "")
    assert len(table.notes) == 1
    assert read(name, content, columns={"expected": "reply"})[1][0].expected == "In Oslo."
    assert read(name, content, with_prompt="with ORDERS")[1] == [case]


def request(question, session="", rule=RULE):
    return {"model": "m", "messages": [system(rule), user(question)], "session_id": session}


def test_repeats_go_and_whatever_is_left_out_is_counted():
    records = [request("Hi"), request(" hi", "s"), request(""), {"event": "start"}]
    table, cases = read("a.jsonl", [*records, request("Sum up", rule=f"{RULE} Be brief.")])
    assert [case.input for case in cases] == ["Hi", "Sum up"]
    summary, left_out, mixed = table.notes
    assert "5 requests, of which 1 repeat" in summary
    assert "1 where it has nothing to answer (first in row 3)" in left_out
    assert "2 different system prompts" in mixed


def test_a_sample_is_seeded_and_takes_whole_sessions():
    records = [request(f"q{n}", f"s{n // 2}") for n in range(100)]
    first, backwards, other = (
        {case.input: case.group for case in read("a.jsonl", log, sample=20, sample_seed=seed)[1]}
        for log, seed in ((records, 0), (records[::-1], 0), (records, 1))
    )
    assert first == backwards != other
    assert (len(first), len(set(first.values()))) == (20, 10)


def test_a_table_with_answers_or_named_columns_is_no_log():
    record = {"input": "a", "output": "b", "sessionId": "s"}
    assert not read("a.jsonl", [record], columns={"expected": "output"})[0].is_log
    assert not read("a.jsonl", [request("a") | {"expected": "b"}])[0].is_log


def test_traces_without_content_say_what_to_turn_on():
    with pytest.raises(AssayError, match="capture content"):
        read("a.jsonl", [otlp({"gen_ai.request.model": "m"})])
