import json
import random

import pytest
import regex

from labapp.dialects.common import split_thinking
from labapp.evidence.verify import verify
from labapp.lifecycle.controls import propose
from labapp.protocols.frozen import build_scorer
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError
from methods.core.scoring import patterns
from methods.core.scoring.answers import acceptable_answers
from methods.core.scoring.base import Score, Scorer
from tests.support.world import scripted_model

LABELS = {"name": "choice", "labels": ["urgent", "not urgent", "C++"]}
SCHEMA = {"name": "json_schema", "fits": {"type": "object", "required": ["a"]}}


def scorer(settings, **more):
    return build_scorer(({"name": settings} if isinstance(settings, str) else settings) | more)


@pytest.mark.parametrize(
    ("settings", "answer", "expected", "score"),
    [
        ("exact", " STRASSE\n", "straße", 1),
        ("exact", "cafe\u0301", "café", 1),
        ("exact", "billing.", "billing", 0),
        ({"name": "exact", "pattern": r"Answer: (\w+)"}, "Answer: a? No. Answer: b", "b", 1),
        ({"name": "exact", "pattern": r"Answer: (\w+)"}, "b", "b", 0),
        ("contains", "It is Billing.", "billing", 1),
        ("contains", "bill", "billing", 0),
        ("numeric", "3 boxes cost $1,234.50.", "1234.5", 1),
        ("numeric", "It is −4", "-4", 1),
        ("numeric", "2020-2021", "2021", 1),
        ("numeric", "9007199254740992", "9007199254740993", 0),
        ("numeric", "no idea", "0", 0),
        ({"name": "numeric", "tolerance": 0.01}, "1.01", "1", 1),
        ({"name": "numeric", "tolerance": 0.01}, "1.011", "1", 0),
        ({"name": "numeric", "tolerance": 0.01, "relative": True}, "1009", "1000", 1),
        ("pattern", "order 123 found", r"\d{3}", 1),
        ("pattern", "order 12", r"\d{3}", 0),
        ("f1", "The red car", "red bus", 0.4),
        ("f1", "东京", "北京", 0.5),
        ("f1", "", "red", 0),
        (LABELS, "This is Not urgent.", "not urgent", 1),
        (LABELS, "This is not urgent.", "urgent", 0),
        (LABELS, "urgent or C++", "urgent", 0),
        (LABELS, "c++", "C++", 1),
        ("list", "a, B, x", "a,b,c,d", 0.5),
        ("list", "a,b,c,d", "a,b", 0.5),
        ("json", '```json\n{"b": [1.0], "a": null}\n```', '{"a": null, "b": [1]}', 1),
        ("json", '{"a": true}', '{"a": 1}', 0),
        ("json", '{"a": 1, "b": 2}', '{"a": 1}', 0),
        ({"name": "json", "partial": True}, '{"a": 1, "b": 2}', '{"a": 1}', 1),
        ("json", "[" * 5000, "[]", 0),
        (SCHEMA, '{"a": 1}', "", 1),
        (SCHEMA, '{"b": 1}', "", 0),
        (SCHEMA, '{"a": NaN}', "", 0),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.parametrize("version", [1, 2])
def test_scores(settings, answer, expected, score, version):
    result = scorer(settings, version=version).score(answer, expected)
    assert result.value == pytest.approx(score)
    assert (result.feedback == "Correct.") == (score == 1)


LETTERS = {"name": "choice", "labels": list("ABCD")}
BOXES = {"name": "numeric", "pattern": r"####\s*(.+)"}


@pytest.mark.parametrize(
    ("settings", "answer", "expected", "first", "now"),
    [
        ("exact", "NYC", '["New York", "NYC"]', 0, 1),
        ("exact", '["a", "b"]', '["a", "b"]', 1, 0),
        ("exact", "[1, 2]", '["[1, 2]"]', 0, 1),
        ("contains", "In NYC, I think.", '["New York", "NYC"]', 0, 1),
        ("f1", "old mill", '{"text": ["old mill", "mill"], "answer_start": [1, 5]}', 4 / 9, 1),
        ("f1", "5.1 litres", "1.5 litres", 1, 0.5),
        ("f1", "3 degrees", "-3 degrees", 1, 0.5),
        ("f1", "1200 men", "1,200 men", 0.4, 1),
        ("f1", "แมวดำ", "แมว", 0, 0.75),
        ("numeric", "-3", "[3, -3]", 0, 1),
        ("numeric", "It fell: –7", "7", 1, 0),
        ("numeric", "2/5", "5", 1, 0),
        (BOXES, "#### 40", "5 * 8 = 40\n#### 40", 0, 1),
        (BOXES | {"pattern": r"(\d+)"}, "5", "3.5", 0, 0),
        (LABELS | {"pattern": r"(\w+)$"}, "urgent", "not urgent", 0, 0),
        (LETTERS, "I'd pass.", "D", 1, 0),
        ("pattern", "2", "[123]", 1, 1),
        ("list", "b, b, a", '["b", "b", "a"]', 0, 1),
        ("list", "b", '["b", "a"]', 0, 0.5),
        ("list", "c, d", '["a,b", "c,d"]', 0, 1),
        ("json", '"a"', '["a", "b"]', 0, 0),
        ("json", "```json [1]```", "[1]", 0, 1),
        ("json", '```\n["```", "\\"```"]\n```', '["```", "\\"```"]', 0, 1),
        ("json", "```json\n[1]\n```\nOr rather:\n```json\n[2]\n```", "[2]", 0, 1),
        ("json", "```json\n[1]\n```\nRun it:\n```sh\nls\n```", "[1]", 1, 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_run_is_scored_by_the_version_that_it_froze(settings, answer, expected, first, now):
    assert scorer(settings, version=1).score(answer, expected).value == pytest.approx(first)
    assert scorer(settings).score(answer, expected).value == pytest.approx(now)


@pytest.mark.parametrize(
    ("expected", "answers"),
    [
        ('["a", " b ", "a", ""]', ["a", "b"]),
        ('[1.50, "two"]', ["1.50", "two"]),
        ('[{"text": "a", "answer_start": 3}]', ["a"]),
        ('{"text": [], "answer_start": []}', []),
        *((text, [text]) for text in ("7", '"a"', "[sic]", "[[1]]", '{"text": "a"}', "[" * 5000)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_an_expected_value_stands_for(expected, answers):
    assert acceptable_answers(expected) == answers


def test_every_acceptable_answer_is_checked_and_one_is_shown():
    assert "'many' is not a number" in scorer("numeric").problem_with('[3, "many"]')
    assert "lists no answer" in scorer("f1").problem_with('{"text": []}')
    assert scorer("exact").shown_answer('["a", "b"]') == "a"
    assert scorer("json").shown_answer('["a", "b"]') == '["a", "b"]'
    assert scorer(BOXES).problem_with("So 5 * 8.\n#### 40") is None
    assert scorer(BOXES).shown_answer("So 5 * 8.\n#### 40") == "So 5 * 8.\n#### 40"
    assert "Any of these is right: 'a', 'b'." in scorer("exact").score("c", '["a", "b"]').feedback


def test_a_scorer_from_outside_gets_the_expected_value_whole():
    class Overlap(Scorer, frozen=True):
        def compare(self, answer, expected):
            return Score(1 / len(json.loads(expected)), answer, expected)

    overlap = Overlap(name="overlap", pattern=r"(\w+)")
    assert overlap.score("so: a", '["a", "b"]') == Score(0.5, "a", '["a", "b"]')
    assert overlap.leniently() is None


@pytest.mark.parametrize(
    ("settings", "answer", "expected", "score"),
    [
        ("exact", '**"Sales."**', "sales", 1),
        ("exact", "```text\nsales\n```", "sales", 1),
        ("exact", "It asks for a quote.\n**Final answer:** `sales`", "sales", 1),
        ("exact", "<reasoning>Billing?</reasoning>\n<answer>sales</answer>", "sales", 1),
        ("exact", "Queue: sales\n\nThe customer asks for a quote.", "sales", 1),
        ("exact", "Here:\n\nNew  York", "New York.", 1),
        ("exact", "billing\n\nsales\n\nshipping", "sales", 0),
        ("exact", "The answer is not sales.", "sales", 0),
        ("exact", "5", "-5", 0),
        ("exact", "5", ".5", 0),
        ("exact", "5!", "5", 0),
        ("exact", "C", "C#", 0),
        ({"name": "exact", "pattern": "Queue: (.+)"}, "sales", "sales", 1),
        ({"name": "exact", "pattern": "Queue:(.+)"}, "**Queue:** sales", "sales", 1),
        (BOXES, "That makes 40.", "40", 1),
        ("list", "1. **a**\n2. b", "a,b", 1),
        ("list", '["a", "b"]', "a,b", 1),
        ("json", 'Sure: {"a": "}"} as in [1].', '{"a": "}"}', 1),
        ("json", 'Sure: {"b": {"a": 1}, ', '{"a": 1}', 0),
        ("json", 'Sure: [{"a": 1}]', '{"a": 1}', 0),
        (SCHEMA, 'Sure: {"a": 1}', "", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_lenient_scoring_forgives_format_alone(settings, answer, expected, score):
    assert scorer(settings).score(answer, expected).value < 1
    assert scorer(settings).leniently().score(answer, expected).value == score


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hm.</think>\n\nno", "no"),
        ("\n[THINK]Hm [/THINK] no", "no"),
        ("◁think▷Hm◁/think▷no", "no"),
        ("[THINK]Hm, and then", ""),
        ("Hm.\n</think>\n\nno", "no"),
        ("Hm</think>no", "no"),
        ("Hm. </think> no", "no"),
        ("<think>They ask about `</think>`.</think>Write </think> last.", "Write </think> last."),
        ("It ends with </think>", None),
        ("Write `</think>` last.", None),
        ("</think> ends it.", None),
        ("Like so: <think>Hm</think>", None),
        ("```\n</think>\n```", None),
        ('{"stop": "a</think>"}', None),
        ("<reasoning>Hm</reasoning>no", None),
    ],
)
def test_thinking_is_cut_off_and_a_mention_of_its_mark_is_not(text, answer):
    assert split_thinking(text)[1] == (text if answer is None else answer)


def test_speeding_a_pattern_up_changes_no_match():
    draw = random.Random(1)
    starts = ["(a+)", r"(\w*)", "[ab]+?", "(?i)([^b]+)", "(?s).*", "(?P<x>[a ]+)", r"(\w+)?"]
    ends = ["", "$", "b", " |b", r"\b", "(?=b)", "(?<!a)", r"\.?$", r"(a)\1", "a{2}"]
    for pattern in (start + end for start in starts for end in ends):
        for _ in range(40):
            text = "".join(draw.choices("aAb .\n", k=draw.randrange(9)))
            found = [patterns.captured(match) for match in regex.finditer(pattern, text)]
            assert patterns.last_match(pattern, text) == (found or [None])[-1], (pattern, text)


def test_long_reasoning_before_the_answer_costs_no_score(project):
    project.provider.script = lambda seen: "let me see " * 1100 + "\n" + scripted_model(seen)
    run = project.run(scorer={"name": "exact", "pattern": r"([\w ]+)\.?$"})
    assert (run.confirmation["baseline"], run.confirmation["candidate"]) == (0.25, 1)
    assert verify(run).recomputed_scores == 80


def test_a_pattern_that_cannot_finish_stops_the_run_and_scores_nothing(project, monkeypatch):
    monkeypatch.setattr(patterns, "RUN_SECONDS", 0.01)
    project.provider.script = lambda seen: "a" * 200 + "!"
    run = project.run(scorer={"name": "exact", "pattern": "(a|aa)+$"})
    assert (run.status, run.trials.count()) == ("failed", 0)
    assert "backtracks too much" in run.reason


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "exat"}, "Did you mean 'exact'"),
        ({"name": "exact", "pattern": "("}, "regular expression"),
        ({"name": "numeric", "tolerence": 1}, "Did you mean 'tolerance'"),
        ({"name": "json_schema", "fits": {"type": "thing"}}, "not a valid JSON schema"),
        ({"name": "json_schema", "fits": {"$ref": "other.json"}}, "into the schema itself"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(AssayError, match=message):
        build_scorer(settings)


FUNCTION = "def score(answer, expected):\n    return answer == expected, 'Compared.'\n"
PYTHON = {"name": "python", "function": "score.py:score"}


def test_a_python_scorer_is_recorded_and_fingerprinted(project):
    project.write({"score.py": FUNCTION})
    run = project.run(scorer=PYTHON)
    assert (run.verdict, run.trials.first().feedback) == ("keep", "Compared.")
    project.write({"score.py": FUNCTION + "# Edited.\n"})
    assert verify(run).recorded_scores == 80
    queued = project.freeze(scorer=PYTHON)
    assert queued.protocol_id != run.protocol_id
    project.write({"score.py": FUNCTION + "# Edited again.\n"})
    assert "has changed since the freeze" in project.resume(queued).reason


def test_a_python_scorer_that_breaks_stops_the_run(project):
    project.write({"score.py": "def score(answer, expected):\n    return 7\n"})
    run = project.run(scorer=PYTHON)
    assert (run.status, "gave 7" in run.reason) == ("failed", True)


def test_the_web_names_only_registered_functions(project, settings):
    project.write({"score.py": FUNCTION})
    location = f"{project.folder}/score.py:score"
    run = project.freeze()
    web = {"candidate": {"text": {"prompts/route.md": "x"}}, "data": {"protocol": run.protocol_id}}
    text = project.protocol(scorer={**PYTHON, "function": location}, **web).read_text()
    with pytest.raises(AssayError, match="not registered"):
        propose(text, Sources(None))
    settings.SCORERS = {"mine": location}
    text = project.protocol(scorer={**PYTHON, "function": "mine", "location": "os:getcwd"}, **web)
    assert propose(text.read_text(), Sources(None)).experiment.scorer.location == location
