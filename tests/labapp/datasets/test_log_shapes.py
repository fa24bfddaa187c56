"""One conversation, as each instrumentation and framework logs it."""

import json

import pytest

from methods.core.chat import assistant, system, user
from methods.core.errors import AssayError
from tests.labapp.datasets.test_logs import (
    CALL,
    CHAT,
    COMPLETION,
    IN_PARTS,
    RULE,
    TURNS,
    as_csv,
    otlp,
    read,
)

ASKED, CALLING, RESULT = TURNS
REPLY = "In Oslo."
TRACK = {"name": "track", "arguments": {"order": 7}}
OFFERED = {"role": "tool", "content": {"name": "track", "input_schema": {"type": "object"}}}
LANGCHAIN_CALL = {"id": "a", "name": "track", "args": {"order": 7}}
VERCEL_CALL = {"toolCallId": "a", "toolName": "track", "input": '{"order": 7}'}
VERCEL_RESULT = {
    "type": "tool-result",
    "toolCallId": "a",
    "output": {"type": "text", "value": "Oslo"},
}
IN_KWARGS = assistant("") | {"tool_calls": [], "additional_kwargs": {"tool_calls": [CALL]}}
GEMINI_CALL = {
    "role": "model",
    "parts": [{"functionCall": LANGCHAIN_CALL, "thoughtSignature": "x"}],
}
GEMINI = {
    "model": "m",
    "config": {"system_instruction": RULE},
    "contents": [
        {"parts": [{"text": "Order 7?", "inline_data": None}]},
        GEMINI_CALL,
        {"role": "user", "parts": [{"function_response": {"name": "track", "response": "Oslo"}}]},
    ],
}
CANDIDATES = {
    "candidates": [{"content": {"parts": [{"text": "Hm.", "thought": True}, {"text": REPLY}]}}]
}
EVENTS = {
    "gen_ai.system.message": {"content": RULE},
    "gen_ai.user.message": {"content": "Order 7?"},
    "gen_ai.assistant.message": {"tool_calls": [CALL]},
    "gen_ai.tool.message": {"content": "Oslo", "id": "a"},
    "gen_ai.choice": {"index": 0, "message": assistant(REPLY)},
}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.role": "system",
    "llm.input_messages.0.message.content": RULE,
    "llm.input_messages.1.message.role": "user",
    "llm.input_messages.1.message.contents.0.message_content.type": "text",
    "llm.input_messages.1.message.contents.0.message_content.text": "Order 7?",
    "llm.input_messages.2.message.role": "assistant",
    "llm.input_messages.2.message.tool_calls.0.tool_call.id": "a",
    "llm.input_messages.2.message.tool_calls.0.tool_call.function.name": "track",
    "llm.input_messages.2.message.tool_calls.0.tool_call.function.arguments": '{"order": 7}',
    "llm.input_messages.3.message.role": "tool",
    "llm.input_messages.3.message.tool_call_id": "a",
    "llm.input_messages.3.message.content": "Oslo",
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": REPLY,
}
PHOENIX = {
    "context.span_id": "1",
    "span_kind": "LLM",
    "attributes.llm.input_messages": [
        {"message.role": "system", "message.content": RULE},
        {"message": ASKED},
        {"message": {"role": "assistant", "tool_calls": [{"tool_call": CALL}]}},
        {"message": RESULT},
    ],
    "attributes.llm.output_messages": [{"message": assistant(REPLY)}],
}


def generation(given, output=REPLY, **attributes):
    known = {"type": "GENERATION", "traceId": "t", "metadata": {"attributes": attributes}}
    return {**known, "input": given, "output": output}


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": k, "value": typed(value[k])} for k in value]}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [*map(typed, value)]}}
    return {"stringValue": value} if isinstance(value, str) else {"intValue": str(value)}


def log_records(events, span="1"):
    place = {"traceId": "t", "spanId": span}
    records = [{"eventName": name, "body": typed(body), **place} for name, body in events]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def printed(*records):
    return "".join(json.dumps({**each, "resource": {}}, indent=4) + "\n" for each in records)


def span(attributes, span_id="1", **others):
    context = {"trace_id": "t", "span_id": span_id}
    return {"name": "chat", "context": context, "links": [], "attributes": attributes, **others}


def agno(turn):
    fields = ("role", "content", "name", "tool_call_id", "tool_calls", "audio", "images", "videos")
    return " ".join(f"{name}={turn.get(name)!r}" for name in fields) + " timer=<Timer at 0x1>"


def serialised(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": fields}


EMPTY_SPAN = span({"gen_ai.request.model": "m"})
LOGS = {
    "events": [EMPTY_SPAN, log_records(EVENTS.items())],
    "events alone": [log_records([event]) for event in EVENTS.items()],
    "console": printed(
        *(
            {"event_name": name, "body": body, "attributes": {}, "trace_id": "t", "span_id": "1"}
            for name, body in EVENTS.items()
        ),
        EMPTY_SPAN,
        span({"http.method": "GET"}, "2"),
    ),
    "span events": [
        span(
            {"gen_ai.system": "x"},
            events=[
                {"name": name, "attributes": {"gen_ai.event.content": json.dumps(body)}}
                for name, body in EVENTS.items()
            ],
        )
    ],
    "openinference": [
        otlp(OPENINFERENCE),
        otlp({"openinference.span.kind": "CHAIN", "input.value": "Another"}),
    ],
    "openinference body": [
        otlp(
            {
                "openinference.span.kind": "LLM",
                "input.value": json.dumps(CHAT),
                "output.value": json.dumps(COMPLETION),
            }
        )
    ],
    "phoenix": [PHOENIX],
    "attributes": [generation({"args": []}, {"generations": []}, **OPENINFERENCE)],
    "parts": [generation(IN_PARTS, **{"gen_ai.system_instructions": RULE})],
    "gemini": [generation(GEMINI, CANDIDATES)],
    "gemini request": [GEMINI | {"response": CANDIDATES}],
    "langchain": [generation([system(RULE), ASKED, IN_KWARGS, RESULT, OFFERED])],
    "langchain.js": [
        generation([system(RULE), ASKED, CALLING, {"role": "track", "content": "Oslo"}])
    ],
    "langchain objects": [
        generation(
            [
                serialised("SystemMessage", content=RULE),
                {"type": "human", "data": {"content": "Order 7?"}},
                serialised("AIMessage", content="", tool_calls=[LANGCHAIN_CALL]),
                {"type": "tool", "content": "Oslo", "tool_call_id": "a", "id": "other"},
            ],
            {"type": "AIMessageChunk", "content": REPLY},
        )
    ],
    "vercel": [
        generation({"prompt": "The whole loop"}) | {"name": "ai.generateText"},
        generation(
            [
                system(RULE),
                ASKED,
                assistant(
                    [{"type": "reasoning", "text": "Hm."}, {"type": "tool-call"} | VERCEL_CALL]
                ),
                {"role": "tool", "content": [VERCEL_RESULT]},
            ]
        ),
    ],
    "agno": [generation({"messages": [*map(agno, CHAT["messages"])]}, COMPLETION)],
    "koog": [
        generation([system(RULE), ASKED, {"role": "tool", "content": json.dumps([CALL])}, RESULT])
    ],
}


@pytest.mark.parametrize("kind", LOGS)
def test_each_gives_the_same_case(kind):
    table, [case] = read("a.jsonl", LOGS[kind], columns={"expected": "reply"}, with_prompt=RULE)
    assert (case.messages, case.expected) == (TURNS, REPLY)
    [summary] = table.notes
    assert "log of 1 request," in summary


@pytest.mark.parametrize(
    ("name", "text"), [("a.json", LOGS["console"]), ("a.csv", as_csv(PHOENIX))], ids=range(2)
)
def test_other_kinds_of_file(name, text):
    assert [case.messages for case in read(name, text)[1]] == [TURNS]


def test_events_of_calls_that_overlap_stay_apart():
    log = [
        log_records([("gen_ai.user.message", {"content": "Red?"})], "1"),
        log_records([("gen_ai.user.message", {"content": "Blue?"})], "2"),
        log_records([("gen_ai.choice", {"message": {"content": "Sky"}})], "2"),
        log_records([("gen_ai.choice", {"message": {"content": "Blood"}})], "1"),
    ]
    _, cases = read("a.jsonl", log, columns={"expected": "reply"})
    assert {c.input: c.expected for c in cases} == {"Red?": "Blood", "Blue?": "Sky"}


@pytest.mark.parametrize(
    ("output", "wanted"),
    [
        (IN_KWARGS, [TRACK]),
        (assistant("") | {"additional_kwargs": {"function_call": CALL["function"]}}, [TRACK]),
        ({"type": "ai", "content": "", "tool_calls": [LANGCHAIN_CALL]}, [TRACK]),
        ({"content": GEMINI_CALL}, [TRACK]),
        ({"generations": [[{"text": "", "message": IN_KWARGS}]]}, [TRACK]),
        ({"generations": [[]], "type": "LLMResult"}, None),
        ({"candidates": [{"finishReason": "SAFETY"}]}, None),
        ([VERCEL_CALL], [TRACK]),
        ([assistant(json.dumps([CALL]))] * 2, [TRACK, TRACK]),
        # Structured replies that only look like turns or parts.
        ({"role": "nurse", "age": 40}, {"role": "nurse", "age": 40}),
        ({"message": "Hello"}, {"message": "Hello"}),
        ([{"type": "hotel"}], [{"type": "hotel"}]),
    ],
)
def test_a_reply_keeps_its_calls_or_its_json(output, wanted):
    [row] = read("a.jsonl", [generation([ASKED], output)])[0].rows
    assert json.loads(row.cells["reply"] or "null") == wanted


def test_a_reply_that_cannot_be_read_is_reported():
    table, _ = read("a.jsonl", [generation([ASKED], assistant([{"type": "audio"}]))])
    assert "reply is empty for 1 request" in table.notes[1]


def test_a_transcript_loses_its_system_prompt_and_yields_to_a_fuller_record():
    text = f"system: {RULE}\nuser: Order 7?"
    table, [case] = read("a.jsonl", [generation(text, "None"), generation([ASKED], CALLING)])
    assert (case.input, json.loads(table.rows[0].cells["reply"])) == ("Order 7?", [TRACK])
    for words in (generation("Fix this:\nuser: root"), {"model": "m", "body": {"input": text}}):
        [case] = read("a.jsonl", [words])[1]
        assert "\nuser: " in case.input


@pytest.mark.parametrize(("last", "output"), [("In", " Oslo."), (REPLY, REPLY)])
def test_a_last_turn_of_the_assistant_is_the_reply_or_its_start(last, output):
    log = [generation([ASKED, assistant(last)], output)]
    [case] = read("a.jsonl", log, columns={"expected": "reply"})[1]
    assert (case.input, case.expected) == ("Order 7?", REPLY)


def test_a_template_s_variables_are_columns_that_play_no_part():
    variables = json.dumps({"City": "Oslo", "question": "Where?", "answer": "Here"})
    table, [case] = read(
        "a.jsonl", [otlp(OPENINFERENCE | {"llm.prompt_template.variables": variables})]
    )
    assert (case.messages, case.expected) == (TURNS, "")
    assert table.rows[0].cells.items() >= {"City": "Oslo", "variables.question": "Where?"}.items()


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (generation(None), "were not logged"),
        (log_records([("gen_ai.user.message", {})]), "were not logged"),
        (log_records(EVENTS.items(), span=""), "do not name their span"),
        (generation({"topic": "orders"}), "no turns in a form"),
        (generation(json.dumps(TURNS)[:-9]), "not valid JSON"),
        (generation([RESULT]), "without the question"),
        (generation([ASKED, assistant("Thought: wait")], None), "go on from a turn of its own"),
        (generation({"input": "And?", "previous_response_id": "r"}), "kept at the provider"),
        (otlp({k: v for k, v in OPENINFERENCE.items() if ".1." not in k}), "missing from the span"),
        (
            generation([user([{"type": "image_url", "image_url": "@@@langfuseMedia:id=1@@@"}])]),
            "kept in Langfuse",
        ),
    ],
)
def test_the_reason_for_leaving_a_request_out_is_the_true_one(record, reason):
    with pytest.raises(AssayError, match=reason) as refusal:
        read("a.jsonl", [record])
    assert ("capture content" in refusal.value.message) == (reason == "were not logged")
