import pytest
from hypothesis import given
from hypothesis import strategies as st

from labapp.datasets.ratio_splits import split_by_ratio
from labapp.datasets.splits import Ratios
from labapp.lifecycle.controls import propose
from labapp.protocols.schema import parse_protocol
from labapp.protocols.sources import Sources
from methods.core.cases import Case
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE
from tests.support.world import tickets

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "mapping"),
        ("question: [", "not valid YAML"),
        ("seed: 1\nseed: 2", "line 2: the key 'seed' appears twice"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (BOMB, "aliases"),
        ("a: &a [*a]", "aliases"),
        ("a: " + "[" * 5000, "nested"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_yaml_is_refused(text, message):
    with pytest.raises(AssayError, match=message):
        parse_protocol(text)


def test_words_that_look_like_values_stay_text():
    text = "question: no\nmethod: ace\nbudget: {calls: 1}\nscorer: {labels: [on, 007, 2020-01-01]}"
    protocol = parse_protocol(text)
    assert (protocol.question, protocol.scorer["labels"]) == ("no", ["on", "007", "2020-01-01"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"budgit": {}}, "budgit: unknown key. Did you mean 'budget'"),
        ({"decision": {"confidance": 0.9}}, "decision.confidance: .* Did you mean 'confidence'"),
        ({"options": {"epoch": 2}}, "options.epoch: .* Did you mean 'epochs'"),
        ({"budget": {"minutes": 5}}, "calls or usd is required"),
        ({"models": {"target": "scriptd", "optimizer": "scripted"}}, "Did you mean 'scripted'"),
        ({"models": {"target": "scripted"}}, "`optimizer` to stand in"),
        ({"models": {"target": "scripted", "reflecter": "scripted"}}, "Did you mean 'reflector'"),
        ({"baseline": {"repo": "app", "files": ["../x.md"]}}, "stays inside"),
        ({"baseline": {"repo": "app", "files": ["prompts"]}}, "not a committed file"),
        ({"baseline": {"text": {"p.md": "Hi"}, "protected": ["Bye"]}}, "itself lacks 'Bye'"),
        ({"baseline": {"text": {"p.md": "{{input}} {{colour}}"}}}, "names no column"),
        ({"baseline": {"text": {"p.md": "{{input}} {{Expected}}"}}}, "expected answer"),
        ({"data": {"heldout": "heldout.jsonl"}}, "needs train cases"),
        ({"data": {"heldout": "nowhere.csv"}}, "Cannot read"),
        (
            {"data": {"file": "train.jsonl", "split": {"train": 0.5, "heldout": 0.2}}},
            "add up to 0.7",
        ),
        ({"scorer": "numeric"}, "train.jsonl, row 1: 'billing' is not a number"),
    ],
)
def test_mistakes_are_named(project, changes, message):
    with pytest.raises(AssayError, match=message):
        project.propose("ace", **changes)


def test_uncommitted_edits_are_refused(project):
    project.write({PROMPT_FILE: "Edited."}, project.repo)
    with pytest.raises(AssayError, match="uncommitted"):
        project.propose()


def test_the_web_names_no_host_path(project):
    with pytest.raises(AssayError, match="path on the host"):
        propose(project.protocol("ace").read_text(), Sources(None))


def test_the_audit_names_shared_rows_and_drop_keeps_the_protected_copy(project):
    copy = {"input": "  HELDOUT2 about   the violet form ", "expected": "sales"}
    project.cases("validation", [*tickets("validation", 12), copy])
    with pytest.raises(AssayError, match=r"validation.jsonl, row 13 .* heldout.jsonl, row 3"):
        project.propose()
    data = {s: f"{s}.jsonl" for s in ("validation", "heldout")} | {"duplicates": "drop"}
    plan = project.propose(data=data).plan
    assert (plan.cases["validation"], plan.cases["heldout"], plan.dropped) == (12, 40, 1)


def test_the_same_question_in_another_context_is_another_input(project):
    project.cases("train", [case | {"context": "Earlier."} for case in tickets("heldout", 4)])
    assert project.propose().plan.dropped == 0


@pytest.mark.parametrize(
    ("column", "message"), [("id", "ids are repeated"), ("group", "same group")]
)
def test_ids_and_groups_may_not_span_splits(project, column, message):
    for split in ("train", "heldout"):
        project.cases(split, [case | {column: n} for n, case in enumerate(tickets(split, 12))])
    with pytest.raises(AssayError, match=message):
        project.propose()


def test_few_groups_are_refused_and_coarse_ones_warned_of(project):
    project.cases("heldout", tickets("heldout", 9) * 3)
    with pytest.raises(AssayError, match="9 groups"):
        project.propose()
    project.cases("heldout", tickets("heldout", 10))
    assert "20 points" in " ".join(project.propose().plan.warnings)


def test_identity_follows_the_content_and_not_the_spelling(project):
    first = project.freeze().protocol_id
    rows = "".join(f"{case['input']};{case['expected']}\r\n" for case in tickets("heldout", 40))
    project.write({"other.csv": "\ufeffQuestion;Answer\r\n" + rows})
    data = {"train": "train.jsonl", "validation": "validation.jsonl", "heldout": "other.csv"}
    assert project.freeze(data=data, scorer="exact", seed=1).protocol_id == first
    project.model("scripted", input_price=3)
    assert project.freeze().protocol_id != first


def test_the_runs_seed_moves_no_case(project):
    data = {"file": "heldout.jsonl", "split": {"train": 0.4, "validation": 0.2, "heldout": 0.4}}
    splits = [project.propose(data=data, seed=seed).experiment.splits for seed in (1, 2)]
    assert splits[0] == splits[1]
    assert [len(cases) for cases in splits[0].values()] == [16, 8, 16]


def test_the_plan_is_close_to_what_is_spent(project):
    plan, usage = project.propose().plan, project.run().usage
    assert plan.calls == usage.calls
    assert usage.spend.tokens <= plan.tokens <= 2 * usage.spend.tokens
    assert float(plan.likely_usd) < float(plan.worst_usd)


@given(st.lists(st.tuples(st.integers(0, 15), st.sampled_from(["", "a", "b", "c"])), min_size=1))
def test_no_input_or_group_is_ever_in_two_splits(rows):
    cases = [Case(str(n), f"q{text}", "x", group=group) for n, (text, group) in enumerate(rows)]
    splits = split_by_ratio(cases, Ratios(train=0.4, validation=0.2, heldout=0.4)).splits
    homes = {}
    for split, members in splits.items():
        for case in members:
            for mark in filter(None, (case.input, rows[int(case.id)][1])):
                assert homes.setdefault(mark, split) == split
    assert sum(map(len, splits.values())) == len(cases)


def test_a_misnamed_candidate_file_is_not_skipped_in_silence(project):
    project.commit({"prompts/tone.md": "Be brief."})
    baseline = {"repo": "app", "files": [PROMPT_FILE, "prompts/tone.md"]}
    assert project.propose(baseline=baseline).plan.calls == 80
    project.write({"draft/prompts/Tone.md": "Be kind."})
    with pytest.raises(AssayError, match=r"no prompts/tone\.md, but it has .*Tone\.md"):
        project.propose(baseline=baseline)
