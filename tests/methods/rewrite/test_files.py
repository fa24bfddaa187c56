import json

import pytest

from methods.core.errors import AssayError
from methods.rewrite.conversations import read_turns
from methods.rewrite.corpus import Corpus, read_qrels
from methods.rewrite.task import Retrieval
from tests.methods.rewrite.world import jsonl

QRECC = {"Conversation_no": 7, "Turn_no": 2, "Question": "Why?", "Context": ["Who?", "Ada."]}
CHAT = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": [{"type": "text", "text": "Who?"}, {"type": "image_url"}]},
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "tool", "content": "rows"},
    {"role": "assistant", "content": "Ada."},
    {"role": "user", "content": "Why?", "rewrite": "Why Ada?"},
]


def cases(records, qrels, **settings):
    files = {"c": b'{"_id": "p", "text": "Ada"}', "q": qrels.encode()}
    task = Retrieval(corpus="c", qrels="q", **settings)
    return task.read_cases("t.jsonl", jsonl(records).encode(), files)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.jsonl", "\ufeff" + json.dumps(QRECC) + "\r\n\r\n"),
        ("t.json", json.dumps([QRECC | {"Conversation_no": "7", "Turn_no": 2.0}])),
        ("t.JSON", json.dumps({"data": [QRECC]})),
        ("t.json", json.dumps(QRECC | {"NewContext": ["Who?", "Ada."], "Context": ["x", "y"]})),
        ("t.jsonl", json.dumps({"id": 7, "messages": CHAT})),
    ],
)
def test_every_layout_gives_the_same_turn(name, text):
    turn = read_turns(name, text.encode())[-1]
    assert (turn.id, turn.group, turn.question) == ("7_2", "7", "Why?")
    assert turn.history == [("user", "Who?"), ("assistant", "Ada.")]


def test_a_chat_gives_each_question_and_a_log_row_only_its_last():
    first, second = read_turns("t.jsonl", jsonl([{"id": "c", "messages": CHAT}]).encode())
    assert (first.is_first, first.human_rewrite, second.human_rewrite) == (True, "", "Why Ada?")
    [case] = cases([{"id": "row9", "conversation_id": "c", "messages": CHAT}], "row9 0 p 1")
    assert (case.input, case.group, case.weight) == ("Why?", "c", 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "has no questions"),
        (b"\n{broken", "line 2: not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[1]", "must be a JSON object"),
        (json.dumps(QRECC).encode("utf-16"), "not UTF-8"),
        (b'{"Question": "Why?"}', "lacks Conversation_no, Turn_no, Context"),
        (json.dumps(QRECC | {"Turn_no": "two"}).encode(), "whole number"),
        (json.dumps(QRECC | {"Context": "Who?"}).encode(), "must be a list"),
        (json.dumps(QRECC | {"Question": "\ud800"}).encode(), "half of a character"),
        (b'{"messages": [{"content": "Who?"}]}', "message 1 needs a `role`"),
        (json.dumps({"messages": CHAT * 100}).encode(), "at most 500"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_conversation_file_is_refused_with_its_place(text, message):
    with pytest.raises(AssayError, match=message):
        read_turns("t.jsonl", text)


def test_a_message_with_no_text_does_not_shift_the_later_turns():
    picture = {"role": "user", "content": [{"type": "image_url"}]}
    turns = read_turns("t.jsonl", jsonl([{"id": "c", "messages": [picture, *CHAT]}]).encode())
    assert [(turn.id, turn.question) for turn in turns] == [("c_2", "Who?"), ("c_3", "Why?")]


def test_trec_and_beir_qrels_agree():
    trec = read_qrels("q", b"q1 0 a 2\r\nq1\tQ0\tb\t0\n\nq2 0 c -1\n")
    beir = read_qrels("q", b"query-id\tcorpus-id\tscore\nq1\ta\t2\nq1\tb\t0\nq2\tc\t-1\n")
    assert trec == beir == {"q1": {"a": 2}, "q2": {}}
    assert read_qrels("q", b"q 1\tOak Inn\t1") == {"q 1": {"Oak Inn": 1}}


@pytest.mark.parametrize(
    "text", [b"q a", b"Total\t\t5", b"q 0 a high", b"q 0 a 0.5", b"q 0 a 1\nq 0 a 2"]
)
def test_bad_qrels_are_refused(text):
    with pytest.raises(AssayError, match=r"q, line \d"):
        read_qrels("q", text)


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "no passages"),
        ([{"id": "a", "contents": "x"}], "needs `_id` and `text`"),
        ([{"_id": 1, "text": "x"}, {"_id": "1", "text": "y"}], "line 2: the _id '1' is repeated"),
        ([{"_id": "a", "text": None}], "text must be text"),
    ],
)
def test_a_bad_corpus_is_refused(records, message):
    with pytest.raises(AssayError, match=message):
        Corpus("c", jsonl(records).encode())


def test_the_same_question_after_another_history_is_another_input():
    other = QRECC | {"Conversation_no": 8, "Context": ["Who?", "Bea."]}
    one, two = cases([QRECC, other], "7_2 0 p 1\n8_2 0 p 1")
    assert one.identity != two.identity


def test_turns_that_cannot_be_scored_say_why():
    turns = [QRECC | {"Conversation_no": n} for n in (1, 1, 2, 3, 4)]
    read = cases(turns, "1_2 0 p 1\n2_2 0 p 0\n3_2 0 gone 1")
    assert [(case.weight, case.private.get("left_out")) for case in read] == [
        (1, None),
        (0, "repeats an earlier turn"),
        (0, "no relevant passage"),
        (0, "no relevant passage in corpus"),
        (0, "no relevant passage"),
    ]
    with pytest.raises(AssayError, match=r"The first, 7_2, is left out.*are: q7"):
        cases([QRECC], "q7 0 p 1")


def test_a_query_that_two_sources_could_claim_is_refused():
    turns = [QRECC | {"Conversation_source": source} for source in ("nq", "quac")]
    with pytest.raises(AssayError, match="could mean any of nq_7_2, quac_7_2"):
        cases(turns, "7_2 0 p 1")
    assert [case.weight for case in cases(turns, "nq_7_2 0 p 1")] == [1, 0]
