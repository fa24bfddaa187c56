from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from labapp.approvals.actions import act_on
from labapp.approvals.corrections import propose_correction, source_texts
from labapp.approvals.models import Change
from labapp.base.artifacts import holds, store
from labapp.datasets.versions import receive
from labapp.evidence.verify import verify
from labapp.runs.models import Run
from labapp.workers.housekeeping.purging import clear_blobs
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE, assay
from tests.support.provider import Http
from tests.support.world import scripted_model, tickets


def test_deleting_keeps_applied_runs_and_the_count_of_looks(project, account):
    unwanted, applied = project.run("fewshot"), project.run("ace")
    reviewer = account("reviewer")
    for action in ("approve", "apply"):
        act_on(applied.change, action, reviewer, "Sound.")

    deleted = assay("delete", unwanted.id, applied.id, "--now")
    assert deleted.returncode == 3
    assert f"Run {applied} is kept: it has been applied" in deleted.stdout
    assert list(Run.objects.all()) == [applied]
    assert unwanted.candidate["sha256"] not in set(store.every_blob())
    assert verify(applied).evidence_sha256 == applied.evidence_sha256
    assert project.propose("fewshot").plan.power.look == 3


def test_runs_are_chosen_by_age_and_a_dry_run_deletes_none(project):
    old, new, queued = project.run(), project.run(), project.freeze()
    Change.objects.update(state="rejected")
    Run.objects.filter(id=old.id).update(ended=old.ended - timedelta(days=40))
    assert (
        assay("delete", "--older-than", 30, "--dry-run").stdout == f"Run {old} would be deleted.\n"
    )
    assert "cancel it first" in assay("delete", queued.id, "--older-than", 30).stdout
    assert set(Run.objects.all()) == {new, queued}


def test_only_blobs_that_nothing_needs_or_claims_are_cleared(project, account, monkeypatch):
    runner = account("runner")
    upload = receive(runner, "set", SimpleUploadedFile("set.csv", b"input,expected\na,b\n"))
    correction = propose_correction(
        runner, "app", "Fix", {PROMPT_FILE: "Route."}, ["README.md"], project.head
    )
    project.cases("heldout", tickets("late", 40))
    project.provider.script = lambda seen: (
        Http(401) if "late" in seen.last else scripted_model(seen)
    )
    paused, stray = project.run("ace"), store.put(b"nothing names this")

    clear_blobs()
    assert store.get(stray), "its record may be about to come"
    monkeypatch.setattr(holds, "LIFETIME", timedelta())
    clear_blobs()
    with pytest.raises(AssayError, match="missing"):
        store.get(stray)
    assert store.get(upload.file_sha256).startswith(b"input")
    correction = Change.objects.get(id=correction.id)
    assert correction.bundles[1].text(PROMPT_FILE).startswith("Route.")
    assert source_texts(correction) == {"README.md": "An application.\n"}
    project.provider.script = scripted_model
    assert (paused.status, verify(project.resume(paused)).recomputed_scores) == ("paused", 80)
