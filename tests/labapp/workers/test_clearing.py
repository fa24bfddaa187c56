"""Erasing and deleting beside other work, beside damage, and when they are cut short."""

import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connections

from labapp.approvals.corrections import propose_correction, source_texts
from labapp.base.artifacts import holds, store
from labapp.base.database import closing_connection
from labapp.base.process import current_run
from labapp.datasets.versions import receive
from labapp.evidence.verify import verify
from labapp.lifecycle.controls import create_run
from labapp.lifecycle.erasing import delete_and_purge, erase_runs
from labapp.lifecycle.text_search import find_holders
from labapp.protocols import uploaded
from labapp.protocols.experiment import freeze
from labapp.runs.models import Purge, Run, find_run
from labapp.workers import sweeper
from labapp.workers.housekeeping.purging import clear_blobs, finish_purges
from tests.support.elsewhere import run_elsewhere
from tests.support.project import PROMPT_FILE
from tests.support.services import needs
from tests.support.warm import ASSAY
from tests.support.world import RULES


def on_another_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(closing_connection()(work)).result()


@pytest.mark.parametrize("remove", [lambda run, by: erase_runs([run], by), delete_and_purge])
@pytest.mark.shared_database
def test_a_run_that_is_being_frozen_keeps_the_blobs_and_protocol_that_it_shares(project, remove):
    old, proposal = project.run(), project.propose()
    assert not [each for each in holds.every_hold() if each.holder == old.id]
    protocol = freeze(proposal.experiment)
    assert protocol.sha256 == old.protocol_id
    assert "unfinished" in on_another_thread(lambda: remove(old, None))[0]
    assert verify(project.resume(create_run(proposal, protocol, None)))
    assert not finish_purges().unfinished and not Purge.objects.exists()


def test_uploads_and_corrections_keep_their_blobs_whenever_others_clear(
    project, account, monkeypatch
):
    runner, put = account("runner"), store.put

    def put_and_clear(*arguments):
        sha = put(*arguments)
        on_another_thread(clear_blobs)
        return sha

    monkeypatch.setattr(store, "put", put_and_clear)
    name = uploaded.keep(SimpleUploadedFile("corpus.jsonl", b"passages"))
    upload = receive(runner, "set", SimpleUploadedFile("set.csv", b"input,expected\na,b\n"))
    files, base = {PROMPT_FILE: "Route."}, project.git("rev-parse", "HEAD").strip()
    correction = propose_correction(runner, "app", "Fix", files, ["README.md"], base)
    assert uploaded.read(name) == b"passages" and store.get(upload.file_sha256)
    assert correction.bundles and source_texts(correction)


@pytest.mark.parametrize("step", ["quarantine", "delete_aside"])
def test_a_blob_that_a_run_stores_again_in_the_middle_of_clearing_stays(project, monkeypatch, step):
    run, usual = project.freeze(), getattr(store, step)
    sha = on_another_thread(lambda: store.put(b"unused, until now"))

    def after_a_put(each):
        context = current_run.set(run.id)
        store.put(b"unused, until now")
        current_run.reset(context)
        return usual(each)

    monkeypatch.setattr(store, step, lambda each: (after_a_put if each == sha else usual)(each))
    clear_blobs()
    assert sha in set(store.every_blob()) and not store.quarantined()


@pytest.mark.parametrize("damage", ["bundle", "protocol"])
def test_a_damaged_run_stops_neither_finding_nor_erasing(project, damage):
    for each in list(holds.every_hold()):  # Earlier tests leave blobs, which the damage would keep.
        each.release()
    clear_blobs()
    damaged = project.freeze(question="Damaged?", candidate={"text": {PROMPT_FILE: "Its own."}})
    other, draft = project.run(), damaged.protocol.frozen.draft
    listing = store.get(draft)
    if damage == "bundle":
        default_storage.delete(f"{draft[:2]}/{draft}")
    else:
        with closing(connections["default"].cursor()) as cursor:
            cut = "UPDATE protocols_frozenprotocol SET document = document || '}' WHERE sha256 = %s"
            cursor.execute(cut, [damaged.protocol_id])

    assert {damaged.id, other.id} <= {each.name for each in find_holders("heldout7 about")}
    assert erase_runs([other], None)[0] == f"Run {other} is erased."
    assert not find_holders(RULES.splitlines()[0])
    default_storage.save(f"{draft[:2]}/{draft}", ContentFile(listing))  # From a backup.
    assert store.get_bundle(draft).text(PROMPT_FILE).startswith("Its own.")
    Run.objects.filter(id=damaged.id).update(status="failed")
    assert "damaged" not in " ".join(erase_runs([damaged], None))
    assert not find_holders("heldout7 about")


def test_an_erase_that_is_killed_says_so_until_the_sweeper_has_finished_it(
    project, account, client, monkeypatch
):
    client.force_login(account("admin"))
    run = project.run()
    connections.close_all()
    if not (child := os.fork()):
        try:
            store.delete_aside = lambda sha: os.kill(os.getpid(), signal.SIGKILL)
            erase_runs([run], None)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert store.quarantined()
    for path in (f"/runs/{run}/", f"/api/v1/runs/{run}/"):
        assert "unfinished" in client.get(path).text
    assert [each.kind for each in find_holders("heldout7 about")] == ["unfinished erase of"]

    monkeypatch.setattr(sweeper, "_next_purge", 0)
    sweeper.sweep()
    assert not store.quarantined() and not find_holders("heldout7 about")
    assert find_run(run.id).reason.endswith("Its cases and replies have been erased.")


ON_A_NEARLY_FULL_DISK = """
cp -r home/. "$ASSAY_HOME"
cat /dev/zero >"$ASSAY_HOME/filler"; truncate -s -2M "$ASSAY_HOME/filler"
{assay} erase {run}; echo "exit $?"
rm "$ASSAY_HOME/filler"
{assay} show {run}
grep -rqa heldout7 "$ASSAY_HOME" || echo "gone"
"""


def test_an_erase_on_a_nearly_full_disk_is_unfinished_until_there_is_room(project, elsewhere):
    needs(shutil.which("bwrap"), "bubblewrap is not installed")
    elsewhere("home")
    run = run_elsewhere(project, "compare")
    with closing(sqlite3.connect(project.folder / "home/assay.sqlite3")) as database:
        database.execute("CREATE TABLE other_runs AS SELECT zeroblob(4000000)")
    elsewhere("small")
    disk = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--size",
        "24000000",
        "--tmpfs",
        project.folder / "small",
    ]
    script = ON_A_NEARLY_FULL_DISK.format(assay=shlex.join(ASSAY), run=run["id"])
    command = [*disk, "sh", "-c", script]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, timeout=200)
    first, _, second = done.stdout.partition("exit 1\n")
    assert first.startswith("Erasing is unfinished") and "disk is full" in first, done.stderr
    assert "have been erased" in second and second.endswith("gone\n")
