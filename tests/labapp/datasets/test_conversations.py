import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest

from labapp.datasets.conversations import Conversations
from labapp.datasets.reading import Reading, read_table, table_cases
from labapp.datasets.splits import audit, group_count, grouped
from methods.core.bundle import Bundle
from methods.core.chat import assistant, system, user
from methods.core.errors import AssayError
from methods.core.images import image_name, image_urls
from methods.core.rendering.prompt import Prompt, prompt_variables
from tests.support.images import as_url, png

TALK = [user("My parcel?"), assistant("Which order?"), user("7")]
CALL = {"id": "a", "type": "function", "function": {"name": "track", "arguments": '{"order": 7}'}}
CALLED = {"role": "assistant", "content": "", "tool_calls": [CALL]}
RESULT = {"role": "tool", "content": "In Oslo", "tool_call_id": "a"}
RED = png(255, 0, 0)


def cases_of(*records, variables=(), conversations=None, **columns):
    reading = Reading(columns=columns)
    table = read_table("a.json", json.dumps(records).encode(), reading)
    return table_cases(table, reading.columns, variables, conversations=conversations)


def sent(prompt, record, **settings):
    bundle = Bundle(("p.md",), {"p.md": prompt.encode()})
    [case] = cases_of(record, variables=prompt_variables(bundle), **settings)
    return Prompt(bundle).messages(case.given, case.context, case.variables)


@pytest.mark.parametrize(
    "record",
    [
        {"messages": TALK},
        {"input": TALK},
        {"messages": json.dumps(TALK)},
        {"messages": TALK[:2], "input": "7"},
        {"messages": TALK, "question": "7"},
        {"messages": [system("The old prompt."), *TALK, assistant("In Oslo.")]},
    ],
)
def test_a_conversation_is_sent_as_turns_after_the_prompt(record):
    assert sent("Help.", record) == [system("Help."), *TALK]


def test_a_template_wraps_the_last_question_or_else_comes_first():
    record = {"messages": [*TALK, CALLED, RESULT], "tier": "gold"}
    assert sent("Q: {{input}}", record) == [*TALK[:2], user("Q: 7"), CALLED, RESULT]
    assert sent("Serve {{tier}}.", record) == [system("Serve gold."), *TALK, CALLED, RESULT]


def test_a_system_turn_is_left_out_aloud_or_kept_on_request():
    record = {"messages": [system("It is Monday."), *TALK]}
    cases_of(record, conversations=(reader := Conversations()))
    assert "system turn" in reader.audit()[0]
    kept = sent("Help.", record, conversations=Conversations(keep_system=True))
    assert kept == [system("Help.\n\nIt is Monday."), *TALK]


def test_a_closing_reply_is_expected_only_on_request():
    records = [{"messages": [*TALK, CALLED]}, {"messages": TALK[:2]}]
    assert [case.expected for case in cases_of(*records)] == ["", ""]
    assert [case.expected for case in cases_of(*records, expected="messages")] == [
        '[{"name": "track", "arguments": {"order": 7}}]',
        "Which order?",
    ]


def test_columns_that_only_have_the_name_stay_unsent():
    [case] = cases_of({"input": "a", "expected": "b", "messages": 3, "image": "blurred"})
    assert (case.input, case.messages) == ("a", ())
    [case] = cases_of({"input": TALK, "expected": "b"}, messages="")
    assert json.loads(case.input) == TALK


def test_a_conversation_shares_its_group_with_those_that_go_on_from_it():
    talks = (TALK[:1], TALK, [user("No")])
    cases = cases_of(*({"messages": t, "group": f"trace {n}"} for n, t in enumerate(talks)))
    first, second, other = grouped(cases)
    assert first.group == second.group != other.group
    with pytest.raises(AssayError, match="row 2 has the same session as"):
        audit({"train": cases[1:], "heldout": cases[:1]}, drop=False)
    many = [[user("Hi"), assistant("Yes?"), user(asked)] for asked in "abcdef"]
    assert group_count(grouped(cases_of(*({"messages": t} for t in [[user("Hi")], *many])))) == 7


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"messages": [{"role": "robot", "content": "a"}]}, "turn 1.role"),
        ({"messages": [user("a"), RESULT]}, "turn 2 is the result of a tool that was not"),
        ({"messages": [user("a"), CALLED, user("b")]}, "turn 3 comes before the result"),
        ({"messages": [system("a")]}, "the input is empty"),
        ({"messages": '[{"role": "user"'}, "not valid JSON"),
        ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "input_audio"),
        ({"input": "a", "image": "cat.png"}, "cannot name an image by its path"),
        ({"input": "a", "image": as_url(b"<svg/>")}, "not a PNG"),
        ({"input": "a", "image": "data:image/png;base64,%%"}, "not valid base64"),
    ],
)
def test_a_message_names_the_row_and_the_turn(record, message):
    with pytest.raises(AssayError, match=f"a.json, row 1: .*{message}"):
        cases_of(record)


def test_an_image_is_hashed_into_its_case():
    part = {"type": "image_url", "image_url": {"url": as_url(RED)}}
    in_a_turn = [{"role": "user", "content": [part, {"type": "text", "text": "Colour?"}]}]
    red, blue = cases_of(*({"input": "Colour?", "image": as_url(i)} for i in (RED, png(0, 0, 255))))
    assert image_urls(red.messages) == [image_name(RED)]
    assert blue.identity != red.identity == cases_of({"messages": in_a_turn})[0].identity


def test_parquet_keeps_numbers_turns_and_images():
    rows = [{"messages": [*TALK, CALLED, RESULT], "label": 2**53 + 1, "image": None}]
    rows += [{"messages": TALK, "label": 0, "image": {"bytes": RED, "path": "red.png"}}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    table = read_table("a.parquet", file.getvalue(), reading := Reading())
    first, second = table_cases(table, reading.columns)
    assert (first.messages, first.expected) == (rows[0]["messages"], "9007199254740993")
    assert (image_urls(second.messages), second.expected) == ([image_name(RED)], "0")
    with pytest.raises(AssayError, match="not a readable Parquet"):
        read_table("a.parquet", file.getvalue()[:-9], reading)


def test_gzip_is_read_up_to_the_limit():
    packed = gzip.compress(b'{"input": "a", "expected": "b"}\n' * 3)
    assert len(read_table("a.JSONL.gz", packed, Reading()).rows) == 3
    with pytest.raises(AssayError, match="not a whole gzip"):
        read_table("a.jsonl.gz", packed[:-9], Reading())
    with pytest.raises(AssayError, match="unpacked, is larger than the limit"):
        read_table("a.jsonl.gz", gzip.compress(bytes(2**24)) * 13, Reading())
