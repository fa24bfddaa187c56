import json

import pytest

from labapp.approvals.actions import act_on
from labapp.evidence.summary import Summary
from methods.ace.block import HEADING, read_playbook
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE, assay
from tests.support.provider import Say
from tests.support.world import PROMPT, scripted_model, tickets

FULL = {"lean": False}


def learning_calls(run):
    return run.calls.filter(key__startswith="search/epoch").exclude(key__contains="checkpoint")


def test_it_learns_the_planted_rule_within_its_call_allowance(project):
    run = project.run("ace", options=FULL)
    _, candidate = run.change.bundles
    assert run.candidate["changed_paths"] == [
        "prompts/route.assay/unsent/playbook.txt",
        PROMPT_FILE,
    ]
    assert candidate.text(PROMPT_FILE).startswith(f"{PROMPT}\n{HEADING}\n- Send amber tickets to")
    assert not any("helpful=" in seen.text for seen in project.provider.requests if not seen.shape)
    assert not Summary(run).render_call()
    assert learning_calls(run).count() / 24 <= 2.5


def test_a_later_run_goes_on_from_the_applied_block(project, account):
    project.cases("train", [case for case in tickets("train", 24) if "violet" not in case["input"]])
    first, reviewer = project.run("ace", options=FULL), account("reviewer")
    act_on(first.change, "approve", reviewer, "Good.")
    act_on(first.change, "apply", reviewer)
    project.cases("train", tickets("train", 24))
    playbook = read_playbook(project.run("ace", options=FULL).change.bundles[1])
    assert [bullet.id for bullet in playbook.bullets] == ["clu-00001", "clu-00002", "clu-00003"]


@pytest.mark.parametrize(
    "reply",
    [
        "I am not JSON",
        '{"operations": 3, "lesson": "x"}',
        Say('{"lesson": "x", "operations": [{"op": "add", "text": "Cut."}]}', "length"),
    ],
)
def test_poor_replies_are_survived_and_recorded(project, reply):
    project.provider.script = lambda seen: reply if seen.shape else scripted_model(seen)
    run = project.run("ace", options=FULL)
    assert (run.status, run.verdict, run.candidate) == ("finished", "inconclusive", None)
    assert run.metrics["dropped"]


def test_without_labels_the_reflector_sees_no_feedback(project):
    project.run("ace", options={"labels": False, "max_rounds": 2})
    shown = [json.loads(seen.last) for seen in project.provider.requests if seen.shape]
    assert len(shown) == 24
    assert all(attempt.keys() == {"input", "answer"} for attempt in shown)


def test_a_wrong_answer_is_retried_with_its_lesson(project):
    run = project.run("ace", options={"max_rounds": 2, "batch_size": 24})
    retries = run.trials.filter(key__contains="/round/")
    assert [trial.score for trial in retries] == [1] * 18


def test_online_scores_each_window_before_learning_it(project):
    online = project.run("ace", options={"online": True, "batch_size": 4}).metrics["online"]
    assert online["running"][0] == {"cases": 4, "score": 0.25}
    assert online["score"] == 21 / 24


def test_a_published_playbook_is_imported(project):
    line = "[x-00041] helpful=2 harmful=0 :: Send amber tickets to billing."
    project.write({"book.txt": f"## OTHERS\r\n{line}\r\n"})
    run = project.run("ace", options={"playbook": "book.txt", **FULL})
    assert [bullet.id for bullet in read_playbook(run.change.bundles[1]).bullets] == [
        *("x-00041", "clu-00042", "clu-00043")
    ]


def test_a_hand_edited_block_is_refused_before_any_call(project):
    project.commit({PROMPT_FILE: "<!-- assay:playbook -->\nmy note\n<!-- /assay:playbook -->"})
    with pytest.raises(AssayError, match="my note"):
        project.propose("ace")


def test_a_runs_playbook_is_exported_in_the_published_format(project):
    exported = assay("playbook", project.run("ace", options=FULL).id).stdout.splitlines()
    assert exported[:2] == [
        "## CONTEXT CLUES & INDICATORS",
        "[clu-00001] helpful=0 harmful=0 :: Send amber tickets to billing.",
    ]


def test_a_protocol_that_names_no_method_learns_short_rules_for_labels(project):
    run = project.run(None)
    assert (run.method, run.verdict, run.candidate["changed_paths"]) == (
        "ace",
        "keep",
        [PROMPT_FILE],
    )
    assert not run.calls.filter(role="curator")
    assert project.propose(None, candidate={"dir": "draft"}).plan.method == "compare"


@pytest.mark.parametrize("can_mend", [True, False])
def test_a_rule_that_breaks_a_right_answer_is_mended_or_dropped(project, can_mend):
    """The rule for amber tickets is too broad: it also catches the white ones."""

    def script(seen):
        if seen.shape and "white" in seen.last and not can_mend:
            return '{"lesson": ""}'
        is_caught = "Send amber" in seen.system and "Send white" not in seen.system
        return (
            "billing"
            if not seen.shape and is_caught and "white" in seen.last
            else scripted_model(seen)
        )

    project.provider.script = script
    run = project.run("ace")
    rules = read_playbook(run.change.bundles[1]).rules
    assert ("Send amber tickets to billing." in rules) == can_mend
    assert ("Send white tickets to general." in rules) == can_mend
    assert bool(run.metrics.get("undone")) != can_mend
    assert (run.verdict, run.result.broken) == ("keep", 0)


def test_a_mend_that_breaks_another_right_answer_is_mended_too(project):
    breaks = {"train3 ": ("Send amber", "Mind train3"), "train7 ": ("Mind train3", "Mind train7")}

    def script(seen):
        for case, (rule, mend) in breaks.items():
            if case in seen.last and seen.shape:
                return json.dumps({"lesson": mend})
            if case in seen.last and rule in seen.system and mend not in seen.system:
                return "billing"
        return scripted_model(seen)

    project.provider.script = script
    run = project.run("ace", options={"batch_size": 24})
    assert read_playbook(run.change.bundles[1]).rules[-2:] == ("Mind train3", "Mind train7")


def test_a_later_pass_takes_only_the_cases_that_are_still_missed(project):
    run = project.run("ace", options={"epochs": 3, "batch_size": 24})
    passes = [run.trials.filter(key__regex=rf"^search/epoch/{n}/batch/1/case") for n in (1, 2, 3)]
    assert [each.count() for each in passes] == [24, 18, 0]
