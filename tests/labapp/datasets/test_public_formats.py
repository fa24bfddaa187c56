import io
import json

import pyarrow
import pyarrow.parquet
import pytest

from labapp.datasets.reading import Reading, read_table, table_cases
from labapp.datasets.table_checks import check_cells, unsent_columns
from labapp.evidence.verify import verify
from methods.core.chat import assistant, user
from methods.core.errors import AssayError
from tests.support.provider import Say
from tests.support.world import spelled


def table_of(*records, variables=(), **columns):
    reading, lines = Reading(columns=columns), "\n".join(map(json.dumps, records))
    return read_table("a.jsonl", lines.encode(), reading, variables), reading.columns


def cases_of(*records, **columns):
    table, named = table_of(*records, **columns)
    check_cells(table, named)
    return table_cases(table, named)


def sharegpt(*turns):
    return [{"from": speaker, "value": said} for speaker, said in turns]


def tool(name, **properties):
    return {"name": name, "parameters": {"type": "dict", "properties": properties}}


SHIPPING = sharegpt(("human", "Abroad?"), ("gpt", "In Europe."))


@pytest.mark.parametrize(
    ("record", "columns"),
    [
        ({"conversations": SHIPPING}, {}),
        ({"conversations": SHIPPING}, {"input": "conversations", "expected": ""}),
        ({"question": [[user("Abroad?")]]}, {}),
        ({"input": repr([user("Abroad?"), assistant("In Europe.")])}, {}),
    ],
)
def test_a_conversation_is_turns_without_its_reply(record, columns):
    assert cases_of(record, **columns)[0].messages == [user("Abroad?")]


def test_other_records_with_a_role_are_no_conversation():
    staff = "[{'name': 'Ada', 'role': 'admin'}]"
    assert cases_of({"input": staff})[0].input == staff


def test_sharegpts_calls_and_results_are_turns_and_its_reply_can_be_expected():
    call = ("function_call", '{"name": "zones", "arguments": {"of": "eu"}}')
    turns = sharegpt(("human", "Abroad?"), call, ("observation", "27"), ("gpt", "In Europe."))
    [case] = cases_of({"conversations": turns}, expected="conversations")
    assert [turn["role"] for turn in case.messages] == ["user", "assistant", "tool"]
    assert case.messages[1]["tool_calls"][0]["function"]["name"] == "zones"
    assert case.expected == "In Europe."


def test_an_alpaca_instruction_is_sent_with_or_without_its_input():
    rows = [{"instruction": "Translate.", "input": text, "output": "Oui"} for text in ("Yes", "")]
    assert [(case.context, case.input, case.expected) for case in cases_of(*rows)] == [
        ("Translate.", "Yes", "Oui"),
        ("", "Translate.", "Oui"),
    ]


@pytest.mark.parametrize(
    ("record", "columns", "cause"),
    [
        ({"turns": ["A slogan.", "Shorter."]}, {}, "list of strings"),
        ({"turns": ["A slogan.", "Shorter."]}, {"messages": "turns"}, "list of strings"),
        ({"turns": ["A slogan.", "Shorter."]}, {"input": "turns"}, "list of strings"),
        ({"question": [[user("Copy it.")], [user("Sort it.")]]}, {}, "several rounds"),
        ({"messages": [user("Hi")], "tools": [tool("a"), tool("a")]}, {}, "one name"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_its_cause(record, columns, cause):
    with pytest.raises(AssayError, match=f"a.jsonl, row 1: .*{cause}"):
        cases_of(record, **columns)


@pytest.mark.parametrize(
    ("names", "line"),
    [
        ("user_input reference_contexts reference", "input: user_input, expected: reference}"),
        ("key prompt instruction_id_list kwargs", "input: prompt, expected: COLUMN}"),
        ("question_id category body", "input: COLUMN, expected: COLUMN}"),
    ],
)
def test_a_column_is_suggested_only_for_its_name(names, line):
    table, columns = table_of(dict.fromkeys(names.split(), "x"))
    with pytest.raises(AssayError, match=line):
        columns.resolve(table, needs_answers=True)


@pytest.mark.parametrize(
    ("variables", "unsent"),
    [((), "'input', 'photo', 'function'"), (("input", "photo"), "'input', 'function'")],
)
def test_every_filled_column_that_nothing_sends_is_named(variables, unsent):
    row = {"instruction": "Go.", "input": "", "photo": "a", "function": [tool("f")], "blank": " "}
    rows = [row, row | {"input": "Hello"}]
    table, columns = table_of(*rows, variables=variables, input="instruction")
    [warning] = unsent_columns(table, columns, variables)
    assert f"have {unsent}, which nothing sends" in warning


def test_a_float32_keeps_its_short_spelling():
    table = pyarrow.table({"input": ["a"], "expected": pyarrow.array([0.1], pyarrow.float32())})
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    assert read_table("a.parquet", file.getvalue(), Reading()).rows[0].cells["expected"] == "0.1"


def test_each_case_is_sent_its_own_tools_and_scored_by_their_defaults(project):
    rows = [
        {
            "question": [[user(f"Weigh {spelled(n)}")]],
            "function": [tool("weigh", grams={"type": "float", "default": n})],
            "expected": {"name": "weigh", "arguments": {}},
        }
        for n in range(10)
    ]

    def with_the_default(seen):
        [offered] = seen.body["tools"]
        schema = offered["function"]["parameters"]
        grams = schema["properties"]["grams"]
        assert (schema["type"], grams["type"]) == ("object", "number")
        assert seen.last == f"Weigh {spelled(grams['default'])}"
        return Say(tool_calls=[("weigh", {"grams": grams["default"]})])

    project.provider.script = with_the_default
    project.cases("heldout", rows)
    run = project.run(data={"heldout": "heldout.jsonl"})
    assert run.result.baseline == 1
    assert verify(run).recomputed_scores == 20
