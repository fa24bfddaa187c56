import pytest

from labapp.evidence.verify import verify
from labapp.lifecycle.controls import propose
from labapp.protocols.frozen import build_scorer
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError

LABELS = {"name": "choice", "labels": ["urgent", "not urgent", "C++"]}
SCHEMA = {"name": "json_schema", "fits": {"type": "object", "required": ["a"]}}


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
def test_scores(settings, answer, expected, score):
    scorer = build_scorer({"name": settings} if isinstance(settings, str) else settings)
    result = scorer.score(answer, expected)
    assert result.value == pytest.approx(score)
    assert (result.feedback == "Correct.") == (score == 1)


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
