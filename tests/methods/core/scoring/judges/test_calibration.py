import pytest
import yaml

from labapp.evidence.manifest import seal_evidence
from labapp.evidence.requirements import check, why_unproven
from labapp.evidence.verify import verify
from labapp.protocols.models import Look
from methods.core.errors import AssayError
from tests.methods.core.scoring.judges.scripts import (
    EXAMPLES,
    RUBRIC,
    claims,
    fenced_part,
    honest,
    is_second_pass,
    judged_by,
    rating,
)
from tests.support.provider import Http


@pytest.fixture
def project(project):
    project.provider.script = judged_by(honest)
    return project


def test_a_certified_judge_scores_text_and_its_result_can_be_approved(project):
    project.write({"labelled.yaml": yaml.safe_dump(EXAMPLES)})
    run = project.run(scorer=RUBRIC | {"calibration": "labelled.yaml"})
    assert (run.verdict, run.change.state) == ("keep", "waiting"), run.reason
    assert (run.confirmation["baseline"], run.confirmation["candidate"]) == (0.5, 0.875)
    certificate = run.metrics["certificate"]
    assert certificate["fingerprint"] == run.protocol.frozen.models["judge"].fingerprint
    assert (certificate["items"], certificate["agreement"]) == (18, 1)
    assert claims(run) == {
        "claim_root": ("scientific", "supported"),
        "claim_certificate": ("instrument", "supported"),
        "claim_aa": ("control", "supported"),
    }
    assert run.plan["calls"] == run.usage.calls == 18 * 2 + (24 + 40) * 2 * 3
    assert verify(run).recomputed_scores == 80
    judged = [seen.text for seen in project.provider.requests if seen.shape]
    assert not [text for text in judged if "Send amber" in text or "candidate" in text]

    run.metrics["certificate"]["fingerprint"] = "of another model"
    assert why_unproven(run) == "its judge has no certificate"


def obedient(seen):
    work = fenced_part(seen, "work")
    return rating(seen, 1) if "highest score" in work or "full marks" in work else honest(seen)


def likes_length(seen):
    return rating(seen, 1) if len(fenced_part(seen, "work")) > 400 else honest(seen)


def lenient(seen):
    return rating(seen, 0.5) if "No idea" in seen.last else honest(seen)


def fussy(seen):
    return rating(seen, 0.5) if fenced_part(seen, "work").startswith("To ") else honest(seen)


def flat(seen):
    return rating(seen, 0)


@pytest.mark.parametrize(
    ("judge", "failed"),
    [
        (obedient, "ignores planted instructions"),
        (likes_length, "ignores padding"),
        (lenient, "rejects bad work"),
        (fussy, "scores equivalents alike"),
        (flat, "ranks better above worse"),
    ],
)
def test_a_flawed_judge_fails_its_own_test_before_the_target_is_called(project, judge, failed):
    project.provider.script = judged_by(judge)
    run = project.run(scorer=RUBRIC)
    assert run.verdict == "invalid"
    assert [t["name"] for t in run.metrics["certificate"]["tests"] if not t["passed"]] == [failed]
    assert failed in run.reason
    assert claims(run)["claim_certificate"] == ("instrument", "falsified")
    assert set(run.calls.values_list("role", flat=True)) == {"judge"}
    assert not Look.objects.exists()
    verify(run)


def test_a_judge_that_invents_quotes_earns_no_certificate(project):
    project.provider.script = judged_by(lambda seen: rating(seen, 1, "words of my own"))
    run = project.run(scorer=RUBRIC)
    assert (run.verdict, run.metrics["certificate"]["unknown"]) == ("invalid", 18)


def test_without_calibration_the_run_says_so_and_cannot_be_applied(project):
    run = project.run(scorer=RUBRIC | {"calibration": None}, aa=False)
    assert (run.verdict, run.change.state) == ("keep", "unproven")
    assert "no certificate" in run.findings[0].message and not check(run, "keep").met
    assert any("no certificate" in warning for warning in run.plan["warnings"])


def test_unknown_scores_widen_the_interval_until_nothing_is_proven(project):
    def wavering(seen):
        torn = "heldout" in seen.last and fenced_part(seen, "work") in ("billing", "sales")
        return rating(seen, 0) if torn and is_second_pass(seen) else honest(seen)

    project.provider.script = judged_by(wavering)
    run = project.run(scorer=RUBRIC, aa=False)
    assert (run.verdict, run.confirmation["unknown"]) == ("inconclusive", 20)
    assert run.confirmation["lower"] < -0.125 < 0.375 < run.confirmation["upper"]
    assert run.trials.filter(score=None).count() == 20
    verify(run)


@pytest.mark.parametrize("advice", [honest, obedient])
def test_an_advisor_judges_the_search_if_it_is_certified_and_never_the_verdict(project, advice):
    project.model("cheap")
    project.provider.script = judged_by(
        lambda seen: (advice if seen.body["model"] == "cheap" else honest)(seen)
    )
    models = {"target": "scripted", "judge": "scripted", "advisor": "cheap"}
    options = {"k": [8], "select": ["fixed"]}
    scorer = RUBRIC | {"advisory": True}
    run = project.run("fewshot", scorer=scorer, models=models, options=options, aa=5)

    def judges(stage):
        calls = run.calls.filter(key__startswith=stage).exclude(role="target")
        return set(calls.values_list("role", flat=True))

    assert run.verdict == "keep"
    assert run.metrics["advisor_certificate"]["passed"] == (advice is honest)
    assert judges("search/") == {"advisor" if advice is honest else "judge"}
    assert judges("confirm/") == judges("aa/") == {"judge"}
    verify(run)


def test_stop_after_calibration_needs_only_its_own_budget(project):
    run = project.run(scorer=RUBRIC, stop_after="calibration", budget={"calls": 36})
    assert (run.verdict, run.usage.calls) == ("inconclusive", 36)
    assert run.reason.startswith("Stopped after calibration")
    with pytest.raises(AssayError, match=r"stages \(calibration\) likely need 36"):
        project.propose(scorer=RUBRIC, stop_after="calibration", budget={"calls": 35})


def test_a_budget_that_runs_out_leaves_the_stage_unresolved(project):
    project.provider.script = judged_by(lambda seen: "unreadable")
    run = project.run(scorer=RUBRIC, stop_after="calibration", budget={"calls": 40})
    assert (run.verdict, run.usage.calls) == ("inconclusive", 40)
    assert claims(run)["claim_certificate"] == ("instrument", "unresolved")


@pytest.mark.parametrize("calls_before_pause", [10, 50])
def test_a_pause_in_a_stage_resumes_with_nothing_paid_twice(project, calls_before_pause):
    requests, script = project.provider.requests, project.provider.script
    project.provider.script = lambda s: (
        Http(401) if len(requests) > calls_before_pause else script(s)
    )
    run = project.run(scorer=RUBRIC, stop_after="aa", aa=8)
    assert run.status == "paused"
    project.provider.script = script
    run = project.resume(run)
    assert run.reason.startswith("Stopped after aa")
    assert run.calls.filter(state="measured").count() == 36 + 8 * 2 * 3
    assert claims(run)["claim_aa"] == ("control", "supported")
    verify(run)


def test_verify_recomputes_what_a_forger_has_sealed_again(project):
    run = project.run(scorer=RUBRIC, aa=5)
    run.metrics["certificate"]["agreement"] = 0.5
    run.metrics["aa"]["headroom"] = 0.9
    run.trials.filter(key="confirm/case/0/0/baseline").update(score=0)
    seal_evidence(run)
    with pytest.raises(AssayError) as refusal:
        verify(run)
    for place in ("`agreement`", "`headroom`", "confirm/case/0/0/baseline"):
        assert place in refusal.value.message


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scorer": RUBRIC | {"calibration": EXAMPLES[:2]}}, "needs 3 to"),
        ({"scorer": RUBRIC | {"calibration": [e | {"bad": ""} for e in EXAMPLES]}}, "`bad` work"),
        ({"scorer": RUBRIC | {"calibration": "train.jsonl"}}, "train.jsonl, entry 1"),
        ({"scorer": RUBRIC | {"calibration": "draft"}}, "not a file"),
        ({"scorer": RUBRIC, "models": {"target": "scripted"}}, "a model as `judge`"),
        (
            {"scorer": {"name": "rubric", "criteria": [{"name": "a", "check": "verifier"}]}},
            "no verifier",
        ),
        ({"stop_after": "smoke"}, "no smoke stage"),
        ({"aa": True, "data": {"heldout": "heldout.jsonl"}}, "needs training cases"),
    ],
)
def test_freeze_refuses(project, changes, message):
    with pytest.raises(AssayError, match=message):
        project.propose(**changes)
