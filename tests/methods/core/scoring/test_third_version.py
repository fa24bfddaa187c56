"""What version 3 of the scorers reads differently. Runs frozen with version 2 score as they did."""

import json

import pytest
from django.urls import reverse

from labapp.evidence.verify import verify
from labapp.protocols.frozen import build_scorer
from methods.core.chat import Reply, Shape
from methods.core.scoring.judges.criteria import Criterion
from methods.core.scoring.judges.ratings import Unusable, read_ratings
from tests.support.project import PROMPT_FILE, assay
from tests.support.provider import Say
from tests.support.world import PROMPT, RULES

DECOMPOSED = "cafe\u0301"


def scores(settings, answer, expected):
    """Under version 2, and as a new protocol has it."""
    both = (build_scorer(settings | version) for version in ({"version": 2}, {}))
    return tuple(scorer.score(answer, expected).value for scorer in both)


PARTS = [
    ("unsafe", "safe"),
    ("safety", "safe"),
    ("not_safe", "safe"),
    ("I can't", "can"),
    ("небезопасно", "безопасно"),
    ("불안전", "안전"),
    ("असुरक्षित", "सुरक्षित"),
    ("130 days", "30 days"),
    ("A12", "A1"),
    *((text, "5") for text in ("15", "50", "5.5", "0.5", ".5", "-5", "5,000")),
    ("1,500", "500"),
]
WHOLES = [
    *((text, "safe") for text in ("unsafe? No: safe.", "**safe**", "_safe_", "结果是safe的")),
    ("这是安全的", "安全"),
    ("東京です", "東京"),
    ("อาหารอร่อยมาก", "อร่อย"),
    ("서울입니다", "서울"),
    ("בירושלים", "ירושלים"),
    ("⚠️safe", "safe"),
    ("in C++17", "C++"),
    *((text, "5") for text in ("5.", "5kg", "$5", "4,5,6", "4-5", "- 5", "共5个")),
]


@pytest.mark.parametrize(
    ("answer", "passage", "right"), [(*each, 0) for each in PARTS] + [(*each, 1) for each in WHOLES]
)
def test_contains_matches_whole_words(answer, passage, right):
    assert scores({"name": "contains"}, answer, passage) == (1, right)
    assert scores({"name": "contains", "within_words": True}, answer, passage) == (1, 1)
    for kind in ("contains", "contains_any"):
        assert scores({"name": "checks"}, answer, json.dumps({kind: passage})) == (1, right)


@pytest.mark.parametrize(
    ("answer", "check", "both"),
    [
        ("Nothing", {"starts_with": "No"}, (1, 0)),
        ("No, sorry", {"starts_with": "No"}, (1, 1)),
        ("unsafe", {"contains": "safe", "negate": True}, (0, 1)),
        ("这个回答远远超过了五个词", {"max_words": 5}, (1, 0)),
        ("请用 Python 写", {"min_words": 4, "max_words": 4}, (0, 1)),
        ("well-known, isn't it", {"min_words": 3, "max_words": 3}, (1, 1)),
        (f"At the {DECOMPOSED}", {"contains": "café"}, (0, 1)),
        ("café", {"equals": DECOMPOSED}, (0, 1)),
        (DECOMPOSED, {"regex": "^café$"}, (0, 1)),
        (DECOMPOSED, {"max_length": 4}, (0, 1)),
        ("STRASSE", {"equals": "Straße", "ignore_case": True}, (0, 1)),
    ],
)
def test_checks_read_any_script(answer, check, both):
    assert scores({"name": "checks"}, answer, json.dumps(check)) == both


@pytest.mark.parametrize(
    ("settings", "answer", "expected", "both"),
    [
        ({"name": "json"}, '~~~json\n{"a": 1}\n~~~', '{"a": 1}', (0, 1)),
        ({"name": "json"}, 'So:\r\n~~~~\r\n{"a": "```"}\r\n~~~~\r\nOK', '{"a": "```"}', (0, 1)),
        ({"name": "json"}, "```\n[1]\n```\nNo:\n~~~\n[2]\n~~~", "[2]", (0, 1)),
        ({"name": "json"}, '{"a": "~~~"}', '{"a": "~~~"}', (1, 1)),
        ({"name": "json_schema", "fits": {"type": "array"}}, "- ~~~\n  []\n  ~~~", "", (0, 1)),
        ({"name": "exact", "lenient": True}, "~~~text\nbilling\n~~~", "billing", (0, 1)),
        ({"name": "exact"}, "~~~\nbilling\n~~~", "billing", (0, 0)),
        ({"name": "list", "lenient": True}, "~~~\na, b\n~~~", "a,b", (0, 1)),
        ({"name": "math"}, "~~~\nx + 1\n~~~", "x + 1", (0, 1)),
    ],
)
def test_tildes_make_a_fence(settings, answer, expected, both):
    assert scores(settings, answer, expected) == both


LINE = {"properties": {"unit": {"default": "kg"}, "part": {"$ref": "#/$defs/line"}}}
STOCK = {
    "type": "object",
    "properties": {
        "sku": {"type": "string"},
        "depot": {"type": "string", "default": "main"},
        "limit": {"type": ["integer", "null"]},
        "count": {"default": 1},
        "lines": {"anyOf": [{"items": {"$ref": "#/$defs/line"}}, {"type": "null"}]},
    },
    "required": ["sku", "limit"],
    "$defs": {"line": LINE},
}


def call(**arguments):
    return json.dumps({"name": "stock", "arguments": arguments})


@pytest.mark.parametrize(
    ("one", "other", "right"),
    [
        ({"depot": "main"}, {}, 1),
        ({"depot": None}, {}, 1),
        ({"depot": None}, {"depot": "main"}, 1),
        ({"limit": None}, {}, 1),
        ({"lines": [{"unit": "kg", "part": {}}]}, {"lines": [{"part": {"unit": None}}]}, 1),
        ({"depot": "moon"}, {}, 0),
        ({"depot": "moon"}, {"depot": None}, 0),
        ({"limit": 0}, {}, 0),
        ({"count": True}, {}, 0),
        ({"sku": None}, {}, 0),
        ({"unknown": None}, {}, 0),
        ({"lines": [{"unit": "g"}]}, {"lines": [{}]}, 0),
    ],
)
def test_a_default_may_be_omitted_spelled_out_or_null(one, other, right):
    scorer = build_scorer({"name": "tool_call"}).with_tools([Shape("stock", STOCK)])
    assert scorer.score(call(**one), call(**other)).value == right
    assert scorer.score(call(**other), call(**one)).value == right
    assert scores({"name": "tool_call"}, call(**one), call(**other))[0] == 0


def test_defaults_are_frozen_and_verified(project):
    project.commit({"tools.json": json.dumps([{"name": "stock", "parameters": STOCK}])})
    rows = [{"input": f"Part {n}", "expected": call(sku=str(n))} for n in range(12)]
    project.cases("heldout", rows)
    project.provider.script = lambda seen: Say(
        tool_calls=[("stock", {"sku": seen.last.split()[-1], "depot": "main"})]
    )
    baseline = {"repo": "app", "files": [PROMPT_FILE], "tools": "tools.json"}
    run = project.run(baseline=baseline, data={"heldout": "heldout.jsonl"})
    assert run.protocol.frozen.scorer["defaults"]["stock.depot"] == "main"
    project.commit({"tools.json": "[]"})
    assert run.result.baseline == 1 and verify(run).recomputed_scores == 24


OK = {"name": "ok", "question": "Is it good?", "anchors": {"0": "No", "0.5": "Half", "1": "Yes"}}
WORK = "Très bien, c’est tout"
RATING = {"quote": "Très bien", "reason": "fine", "score": 1}


def rating(written, version=3):
    return read_ratings(Reply(text=json.dumps(written)), [Criterion(**OK)], WORK, version)["ok"]


@pytest.mark.parametrize(
    "written",
    [
        {"ok": RATING | {"reason": ["fine", "short"]}},
        {"ok": RATING | {"reason": None}},
        {"ok": RATING | {"deductions": None}},
        {"ok": RATING | {"quote": ["Très bien", "tout"]}},
        {"ok": RATING | {"quote": "Tre\u0300s bien, c'est"}},
        {"ok": RATING | {"quote": "“Très bien”"}},
        {"Ok": RATING},
        {"judgement": {"ok": RATING}},
        RATING,
    ],
)
def test_a_usable_rating_is_read(written):
    assert rating(written).score == 1
    with pytest.raises(Unusable):
        rating(written, version=2)


@pytest.mark.parametrize(
    "written",
    [
        {"ok": RATING | {"quote": ["Très bien", "invented"]}},
        {"ok": RATING | {"quote": []}},
        {"ok": RATING | {"score": None}},
        {"ok": RATING | {"score": 7}},
        {"other": RATING},
        {"score": 1},
    ],
)
def test_a_rating_still_needs_its_score_and_a_true_quote(written):
    with pytest.raises(Unusable):
        rating(written)


def test_a_try_says_that_a_score_is_unknown(project, client, account):
    project.provider.script = lambda seen: "No idea." if seen.shape else WORK
    project.write({PROMPT_FILE: PROMPT + RULES}, project.repo)
    path = project.protocol(scorer={"name": "rubric", "criteria": [OK]})
    said = assay("try", path, "--cases", "2").stdout
    assert "2 unknown, 0 reworded, 0 same" in said and "no readable rating" in said
    assert said.count("[score unknown]") == 4
    shown = json.loads(assay("try", path, "--cases", "2", "--json").stdout)
    assert [case["change"] for case in shown["cases"]] == ["unknown"] * 2
    client.force_login(account("viewer"))
    assert client.get(f"/api/v1/tries/{shown['id']}/").json() == shown
    page = client.get(reverse("try", args=[shown["id"]])).text
    assert page.count("Score unknown") == 4 and "no readable rating" in page
