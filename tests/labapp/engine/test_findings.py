"""One list of findings decides the verdict, the gate, the approval and the commit."""

import json
import re
from random import Random

import pytest

from labapp.evidence.manifest import seal_evidence
from labapp.evidence.requirements import check
from labapp.evidence.verify import differences, verify
from tests.labapp.engine.scripts import codes, compare, planted
from tests.labapp.engine.stage import Stage
from tests.labapp.engine.worlds import BY_DESIGN, ON_COST, World, fixed, label, with_costs
from tests.methods.core.scoring.judges.scripts import RUBRIC
from tests.support.project import PROMPT_FILE, assay
from tests.support.provider import Say
from tests.support.world import PROMPT, RULES, scripted_model


@pytest.mark.parametrize(
    ("world", "code", "verdict"),
    [
        ("A check is lost", "check_worse", "discard"),
        ("Both sides score 0%", "baseline_too_low", "invalid"),
        ("No costly case is among 30", "too_few_for_saving", "inconclusive"),
        ("The shorter prompt loses the cache", "saving_not_billed", "inconclusive"),
        ("Replies without usage", "cost_unseen", "inconclusive"),
        ("Calls go round the gateway", "gateway_unused", "inconclusive"),
        ("The application ignores the files", "instructions_unread", "invalid"),
        ("Expected answers edited after a tie", "rows_opened", "inconclusive"),
        ("Lost cases removed after a tie", "rows_removed", "inconclusive"),
    ],
)
def test_a_finding_gives_the_verdict_and_its_reason(project, world, code, verdict):
    stage = Stage(project, BY_DESIGN[world], 0)
    stage.stops_early = False
    [run] = stage.looks(1)
    finding = run.findings[0]
    assert (run.verdict, finding.code, finding.effect) == (verdict, code, verdict)
    assert run.reason.startswith(finding.message)
    assert run.claims.get(name="claim_root").status == "unresolved"


def test_a_longer_prompt_that_the_cache_makes_cheaper_is_not_discarded(project):
    draw = with_costs(fixed(read=700), fixed(read=1200, cached=1150))
    [run] = Stage(project, World(draw, ON_COST, ("model",)), 0).looks(1)
    assert (run.verdict, codes(run)) == ("inconclusive", ["saving_not_billed"])


@pytest.mark.parametrize(("cases", "verdict"), [(35, "inconclusive"), (36, "keep")])
def test_a_saving_needs_cases_enough_to_meet_a_costly_kind(project, cases, verdict):
    draw = with_costs(fixed(written=100), fixed(written=50), cases)
    stage = Stage(project, World(draw, ON_COST, ("model",)), 0)
    stage.stops_early, rows = False, draw(Random(0))
    plan = assay("validate", stage.protocol(rows)).stdout
    assert ("A saving needs 36 independent cases" in " ".join(plan.split())) == (cases < 36)
    assert stage.run(rows).verdict == verdict


def test_a_small_class_that_is_lost_whole_is_not_kept(project):
    cases = [case for name in "abcd" for case in planted(12, "?", name, name)]
    run = compare(project, cases + planted(5, "urgent", "a", "urgent"))
    assert (run.verdict, codes(run)) == ("inconclusive", ["slice_may_be_worse"])
    assert not check(run, "no-harm").met


def test_a_loss_within_a_guardrails_margin_is_the_users_choice(project):
    cases = planted(60, "?", "a", "a") + planted(52, "b", "b", "b") + planted(8, "b", "a", "b")
    margin = {"check": "score", "slice": "b", "no_worse": True, "margin": 0.2}
    assert compare(project, cases).verdict == "discard"
    assert compare(project, cases, guardrails=[margin]).verdict == "keep"


def cut_off(project, side, colour="amber"):
    def script(seen):
        is_cut = ("Send" in seen.system) == (side == "candidate") and colour in seen.last
        return Say("", "length") if is_cut else scripted_model(seen)

    project.provider.script = script


def test_a_reply_cut_off_at_the_default_cap_pauses_the_run_while_it_matters(project):
    cut_off(project, "candidate", "white")
    run = project.run()
    assert run.status == "paused" and "Raise the max output tokens of scripted" in run.reason
    run = project.resume(run)
    assert (run.verdict, run.result.unknown, run.result.candidate) == ("inconclusive", 10, 1)
    assert run.trials.filter(score=None).count() == 10 and verify(run)


@pytest.mark.parametrize("where", ["request", "model"])
def test_a_cap_that_the_user_chose_makes_it_a_wrong_answer(project, where):
    cut_off(project, "candidate")
    project.model("scripted", **({"max_output_tokens": 500} if where == "model" else {}))
    run = project.run(request={"max_tokens": 4096} if where == "request" else None)
    assert (run.verdict, run.result.unknown, run.result.candidate) == ("keep", 0, 0.75)


def test_a_cut_off_reply_that_cannot_change_the_verdict_is_a_note(project):
    cut_off(project, "baseline")
    run = project.run()
    assert (run.verdict, codes(run)) == ("keep", ["cut_off"])


def test_a_finding_that_was_taken_out_of_the_record_does_not_verify(project):
    [run] = Stage(project, BY_DESIGN["A check is lost"], 0).looks(1)
    run.metrics["warnings"] = []
    run.save()
    seal_evidence(run)
    assert any("the list of findings" in each for each in differences(run))


def test_no_rating_that_can_be_read_is_no_score(project, client, account):
    project.provider.script = lambda seen: "Fine." if seen.shape else scripted_model(seen)
    settings = {"scorer": RUBRIC | {"calibration": None}, "aa": False}
    run = project.run("measure", **settings)
    assert run.measurements.measurement.score is None and "It has no score" in run.reason
    compared = project.run(**settings)
    assert (compared.verdict, compared.result.baseline) == ("inconclusive", None)
    client.force_login(account("viewer"))
    for each in (run, compared):
        shown = client.get(each.get_absolute_url()).text + assay("show", each.id).stdout
        assert not re.search(r"[ >]50\.0%", shown) and verify(each)


def test_running_a_red_build_again_never_makes_it_green(project):
    def worse(_: Random):
        return [label(n, True, n >= 7) for n in range(200)]

    stage = Stage(project, World(worse, targets=("model",)), 0)
    stage.stops_early = False
    runs = [stage.run(worse(None)) for _ in range(3)]
    assert runs[-1].result.upper > 0 > runs[-1].result.first_look_upper
    assert [check(run, "no-harm").why[:15] for run in runs] == ["A loss is shown"] * 3


def test_no_harm_fails_a_loss_that_is_measured_and_not_yet_shown(project):
    cases = planted(6, "yes", "yes") + planted(4, "yes", "no")
    assert "measures a loss of 40.0 points" in check(compare(project, cases), "no-harm").why
    assert check(compare(project, cases, decision={"loss_limit": 0.4}), "no-harm").met


def test_no_gate_passes_where_both_sides_score_nothing(project):
    run = compare(project, planted(100, "no", "no"), decision={"loss_limit": 0.05})
    assert not check(run, "no-harm").met and not check(run, "no-regression").met


def test_a_measurement_needs_a_floor_to_be_required_of(project):
    done = assay("run", project.protocol("measure"), "--require", "no-regression")
    assert (done.returncode, project.provider.requests) == (2, []) and "a floor" in done.stderr
    assert not check(project.run("measure"), "no-regression").met


def loses_general(project):
    project.write({f"draft/{PROMPT_FILE}": PROMPT + RULES.replace("to general", "to sales")})
    return project.run()


def test_a_reviewer_may_accept_a_loss_and_the_commit_says_so(project, client, account):
    run, reviewer = loses_general(project), account("reviewer")
    approve = ("approve", run.id, "--user", reviewer.username, "--reason", "It is retired.")
    refused = assay(*approve)
    assert refused.returncode and "not a proven keep: its verdict is discard" in refused.stderr
    assert "as unproven" in assay(*approve, "--accept-unproven").stdout
    assert assay("apply", run.id).returncode == 0
    message = " ".join(project.git("log", "-1", "--format=%B").split())
    assert "(unproven)" in message and "Assay-Verdict: discard, unproven" in message
    assert "- Discard: A slice is worse beyond chance: 'general' went from 100.0% to 0" in message
    client.force_login(reviewer)
    for page in ("/", "/runs/", "/changes/", f"/runs/{run}/"):
        assert "unproven" in client.get(page).text.lower(), page
    assert json.loads(assay("show", run.id, "--json").stdout)["accepted_unproven"]
    assert assay("show", run.id, "--require", "keep").returncode == 4
    assert assay("rollback", run.id).returncode == 0
    assert assay(*approve).returncode, "it must be accepted anew"


def test_the_api_accepts_only_when_asked_and_never_an_invalid_run(project, client, account):
    client.force_login(account("reviewer"))

    def approve(run, **body):
        address = f"/api/v1/changes/{run}/approve/"
        return client.post(address, {"reason": "Needed.", **body}, "application/json")

    run = loses_general(project)
    assert approve(run).status_code == 409
    assert approve(run, accept_unproven=True).json()["unproven"]
    [invalid] = Stage(project, BY_DESIGN["Both sides score 0%"], 0).looks(1)
    assert "even as unproven" in approve(invalid, accept_unproven=True).json()["message"]
    assert "Accept as unproven" not in client.get(invalid.get_absolute_url()).text
