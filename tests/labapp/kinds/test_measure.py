"""Scoring one version."""

import csv
import io
import json

import pytest

from labapp.evidence.reports import cases_csv
from labapp.evidence.requirements import check
from labapp.evidence.verify import differences, verify
from labapp.lifecycle.erasing import erase_runs
from labapp.runs.models import find_run
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE, assay
from tests.support.provider import Http
from tests.support.world import PROMPT, RULES, scripted_model, tickets


def test_one_version_gets_a_score_slices_floors_pages_and_evidence(project, client, account):
    floors = [{"check": "score", "floor": 0.9}, {"check": "answered", "floor": 1}]
    protocol = project.protocol("measure", guardrails=floors, budget={"calls": 40})
    done = assay("run", protocol, "--json", "--require", "no-harm")
    shown = json.loads(done.stdout)
    found, run = shown["measurement"], find_run(shown["id"])
    assert (done.returncode, shown["verdict"], len(project.provider.requests)) == (4, None, 40)
    # Clopper and Pearson's interval for 10 of 40.
    assert [round(found[n], 3) for n in ("score", "lower", "upper")] == [0.25, 0.127, 0.412]
    assert {each["name"] for each in found["slices"] if each["score"]} == {"general"}
    assert [each.status for each in run.measurements.guardrails] == ["broken", "held"]
    assert verify(run).recomputed_scores == len(list(csv.DictReader(io.StringIO(cases_csv(run)))))
    assert assay("export", run.id, project.folder / "it.zip").returncode == 0
    assert assay("verify", project.folder / "it.zip").returncode == 0
    client.force_login(account("viewer"))
    assert "12.7%" in client.get(run.get_absolute_url()).text
    for page in ("trial/?key=confirm/case/7/0/baseline", "cases/"):
        assert "heldout7 about" in client.get(f"/runs/{run}/{page}").text
    assert client.get(f"/api/v1/runs/{run}/cases/").json()["results"][0]["candidate"] is None
    assert "scores 100.0% on 10 cases" in client.get(f"/runs/{run}/report.md").text
    run.trials.filter(position=0).update(score=1)
    assert any("the measurement is" in each for each in differences(run))
    erase_runs([run], None)
    assert find_run(run.id).measurements.measurement.score == 0.25


def test_only_a_version_that_is_new_to_the_rows_takes_a_look(project):
    def next_look():
        return project.propose().plan.power.look

    assert "counts as look 1" in project.run("measure").plan["warnings"][-1]
    assert (project.run("measure").has_looked, next_look()) == (True, 2)
    project.run()
    project.commit({PROMPT_FILE: PROMPT + RULES})  # It met them as the candidate.
    assert (project.run("measure").measurements.measurement.score, next_look()) == (1, 3)
    old = project.run("measure", baseline={"repo": "app", "ref": "HEAD~1", "files": [PROMPT_FILE]})
    assert (old.measurements.measurement.score, next_look()) == (0.25, 3)
    project.model("other")
    project.run("measure", models={"target": "other"})
    project.cases("heldout", tickets("heldout", 48))
    project.run("measure")
    assert next_look() == 5


def test_a_measurement_resumes_without_asking_again(project):
    project.model("scripted", concurrency=1)
    asked = project.provider.requests
    project.provider.script = lambda seen: Http(401) if len(asked) == 21 else scripted_model(seen)
    assert (run := project.run("measure")).status == "paused"
    assert (verify(project.resume(run)).recomputed_scores, len(asked)) == (40, 41)


def test_what_needs_two_versions_is_refused(project):
    for changes in ({"scorer": "human"}, {"guardrails": [{"check": "score", "no_worse": True}]}):
        with pytest.raises(AssayError, match="scores one version alone"):
            project.propose("measure", **changes)


@pytest.mark.parametrize(("floor", "met"), [(0.9, False), (0.2, True)])
def test_unchanged_files_must_still_reach_a_floor(project, floor, met):
    project.write({f"draft/{PROMPT_FILE}": PROMPT})
    run = project.run(guardrails=[{"check": "score", "floor": floor}])
    assert [check(run, name).met for name in ("no-regression", "no-harm")] == [met, met]
    assert (run.verdict == "discard", verify(run).recomputed_scores) == (not met, 40)
    assert run.plan["calls"] == len(project.provider.requests)
