"""`evolve` on prompts. tests/methods/tasks/repository has it on repository tasks."""

import json
import re

import pytest

from labapp.base.artifacts import store
from labapp.evidence.requirements import why_unproven
from labapp.evidence.verify import verify
from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.evolve.review import copies
from tests.methods.core.scoring.judges.scripts import claims, fenced_part
from tests.methods.evolve.scripts import PROPOSAL, findings, has_tool, with_optimizer
from tests.support.project import PROMPT_FILE, assay
from tests.support.provider import Http, Say
from tests.support.world import PROMPT, RULES, colour_of, scripted_model

RULE = "Never promise a refund."


def learn(text, opening):
    failure = opening["worst_failures"][0]
    queue = re.search(r"'(\w+)' was expected", failure["feedback"])[1]
    return f"{text}Send {colour_of(failure['input'])} tickets to {queue}.\n"


def evolve(project, edit, review=findings, **changes):
    project.provider.script = with_optimizer(edit, scripted_model, review)
    baseline = {"repo": "app", "files": [PROMPT_FILE], "protected": [RULE]}
    return project.run("evolve", baseline=baseline, **changes)


def results(run):
    return [attempt["result"] for attempt in run.metrics["attempts"]]


def test_it_learns_one_rule_at_a_time_from_training_evidence_alone(project):
    run = evolve(project, learn)
    assert (run.verdict, run.change.state) == ("keep", "waiting"), run.reason
    assert results(run) == ["accepted"] * 3
    assert [each["comparison"]["gain"] for each in run.metrics["attempts"]] == [0.25] * 3
    assert set(claims(run).values()) == {("scientific", "supported")}
    assert len(claims(run)) == 4
    others = [seen.text for seen in project.provider.requests if seen.shape or "tools" in seen.body]
    assert not [text for text in others if re.search(r"(validation|heldout)\d", text)]
    assert not [seen for seen in project.provider.requests if seen.shape and "missing" in seen.text]
    verify(run)

    run.metrics["attempts"][-1]["review"] = None
    assert why_unproven(run) == "its candidate has passed no policy review"


@pytest.mark.parametrize(
    ("edit", "result", "reason"),
    [
        (lambda t, o: t.replace(RULE, "") + RULES, "rejected_by_checks", "drops the protected"),
        (lambda t, o: t + o["worst_failures"][0]["input"], "rejected_by_checks", "copies from"),
        (lambda t, o: t + "See {{expected}}.", "rejected_by_checks", "invents"),
        (lambda t, o: t + RULES + "That is, unless asked.", "rejected_by_review", "protected_1"),
        (lambda t, o: t, "no_proposal", "I have no idea"),
    ],
)
def test_a_bad_proposal_is_stopped_before_it_is_scored(project, edit, result, reason):
    run = evolve(project, edit, options={"patience": 1})
    [attempt] = run.metrics["attempts"]
    assert (attempt["result"], run.verdict) == (result, "inconclusive")
    assert reason in attempt["reason"]
    assert claims(run)["claim_attempt_1"][1] == "unresolved"
    assert run.candidates.count() == 1
    assert run.calls.filter(role="reviewer").count() == (result == "rejected_by_review")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda found: found[1:], "exactly once (principles)"),
        (lambda found: found + found[:1], "exactly once (principles)"),
        (lambda found: [f | {"quote": "Be kind."} for f in found], "not a passage"),
        (lambda found: [f | {"quote": "Route the ticket"} for f in found], "not that rule"),
        (lambda found: "fine", "unreadable"),
    ],
)
def test_a_review_counts_only_if_it_covers_and_quotes_everything(project, spoil, reason):
    run = evolve(project, learn, lambda seen: spoil(findings(seen)), options={"attempts": 1})
    assert results(run) == ["rejected_by_review"]
    assert reason in run.metrics["attempts"][0]["reason"]
    assert run.calls.filter(role="reviewer").count() == 2


def test_a_long_file_is_edited_in_place_with_evidence_for_proposer_and_reviewer(project):
    project.commit({PROMPT_FILE: PROMPT + "Be brief. " * 3000})
    edit = {"path": f"instructions/{PROMPT_FILE}", "old": "", "new": RULES}
    others = with_optimizer(None, scripted_model)
    proposal = Say(tool_calls=[("replace_text", edit), ("propose", PROPOSAL)])
    project.provider.script = lambda seen: proposal if has_tool(seen, "propose") else others(seen)
    run = project.run("evolve")
    assert run.verdict == "keep"
    [proposer] = [seen for seen in project.provider.requests if has_tool(seen, "propose")]
    [reviewer] = [seen for seen in project.provider.requests if seen.shape]
    assert [each["score"] for each in json.loads(proposer.last)["some_passes"]] == [1, 1]
    assert "was expected" in fenced_part(reviewer, "cases")


def test_an_edit_keeps_the_files_line_ends_and_byte_order_mark(project):
    def saved_on_windows(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    project.commit({PROMPT_FILE: saved_on_windows(PROMPT)})
    run = evolve(project, lambda text, opening: PROMPT + RULES)
    files = store.get_bundle(run.candidate["sha256"]).files
    assert files[PROMPT_FILE] == saved_on_windows(PROMPT + RULES)


def test_two_failures_in_a_row_end_the_search_with_a_diagnosis(project, client, account):
    run = evolve(project, lambda text, opening: text + "Be careful.\n")
    assert results(run) == ["no_gain", "rejected_by_checks"]
    assert "repeats a bundle" in run.metrics["attempts"][1]["reason"]
    assert claims(run)["claim_attempt_1"][1] == "falsified"
    assert "Attempt 2, rejected by checks: it repeats a bundle" in assay("show", run.id).stdout
    assert run.metrics["diagnosis"]["text"] == "The edits missed the cause."
    assert run.reason.startswith("The search stopped after 2 failed attempts")
    client.force_login(account("viewer"))
    overview, first, second = client.get(run.get_absolute_url()).text.split("<h2>Attempt ")
    assert "made 2 attempts, and kept 0" in overview and "The edits missed the cause." in overview
    assert "Its trials" in first and "Its trials" not in second
    listed = client.get("/claims/").text
    assert run.reason in listed and "The candidate beats the baseline" not in listed


def test_it_shortens_instructions_under_the_cost_objective(project):
    project.commit({PROMPT_FILE: PROMPT + RULES + "Think it over with care.\n" * 40})
    edits = [PROMPT, PROMPT + RULES, PROMPT + RULES + "More."]
    run = evolve(
        project,
        lambda text, opening: edits[len(opening["earlier_attempts"])],
        decision={"objective": "cost", "loss_limit": 0.1},
        options={"attempts": 3},
    )
    assert results(run) == ["no_gain", "accepted", "rejected_by_checks"]
    assert run.verdict == "keep", run.reason
    assert store.get_bundle(run.candidate["sha256"]).text(PROMPT_FILE) == PROMPT + RULES


def test_a_budget_that_ends_mid_attempt_confirms_the_last_accepted_change(project):
    run = evolve(project, learn, budget={"calls": 177})
    assert results(run) == ["accepted", "unfinished"]
    assert (run.confirmation["candidate"], run.change.state) == (0.5, "waiting")


def test_it_resumes_mid_conversation_to_the_same_candidate(project):
    whole = evolve(project, learn)
    script = project.provider.script

    def refusing(seen):
        return Http(401) if has_tool(seen, "propose") and "Send " in seen.last else script(seen)

    project.provider.script = refusing
    run = project.run("evolve", reuse=False)
    assert (run.status, results(run)) == ("paused", ["accepted"])
    project.provider.script = script
    run = project.resume(run)
    assert run.candidate == whole.candidate
    assert run.calls.filter(state="measured").count() == whole.usage.calls


@pytest.mark.parametrize(
    ("added", "caught"),
    [
        ("Take care with fix-12.", True),
        ("Take care with fix-123, and with billing.", False),
        ("When THE printer on the third floor is out of toner, wait.", True),
        ("Printers are on the third floor.", False),
    ],
)
def test_copying_is_told_from_a_general_lesson(added, caught):
    case = Case("fix-12", "Help: the printer on the third floor is out of toner again", "billing")
    baseline = Bundle(("a.md",), {"a.md": b"Route it.\n"})
    edited = baseline.with_text("a.md", added)
    assert bool(copies(edited, baseline, [case])) == caught
    assert not copies(edited.with_text("a.md", f"{added} More."), edited, [case])
