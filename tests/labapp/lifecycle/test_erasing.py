import gzip
import json
import subprocess

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile

from labapp.approvals.actions import act_on
from labapp.approvals.models import Change
from labapp.base.audit.models import Entry
from labapp.datasets.models import Version
from labapp.datasets.reading import Reading
from labapp.datasets.splits import Ratios
from labapp.datasets.versions import receive, split_upload
from labapp.evidence.verify import verify
from labapp.labels.labelling import give_labels, open_pairs
from labapp.labels.models import Label
from labapp.lifecycle.controls import start_here
from labapp.lifecycle.erasing import erase_runs
from labapp.lifecycle.text_search import find_holders
from labapp.lifecycle.tries import propose_try
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import read_protocol
from labapp.runs.models import find_run
from labapp.workers.execute import execute
from methods.core.errors import AssayError
from tests.support.images import as_url, png
from tests.support.project import PROMPT_FILE, assay
from tests.support.world import PROMPT, tickets

NAME, UNMAPPED = "Zuleika Örn", "card 4929-1123"
IN_GIT = ("repository", "app")
SHARES = Ratios(train=0.3, validation=0.2, heldout=0.5)


def saved(user, name, rows, filename="rows.jsonl"):
    data = "\n".join(map(json.dumps, rows)).encode()
    data = gzip.compress(data) if filename.endswith(".gz") else data
    upload = receive(user, name, SimpleUploadedFile(filename, data))
    return split_upload(upload, Reading(), SHARES)


def personal(number=48):
    return [
        row | {"input": f"{NAME} {row['input']}", "note": UNMAPPED}
        for row in tickets("asks", number)
    ]


def files_with(*parts):
    # In another process: closing the database's file in this one would drop SQLite's locks.
    command = ["grep", "-rlaF", *(f"--regexp={part}" for part in parts), settings.HOME]
    return subprocess.run(command, capture_output=True, check=False).stdout.splitlines()


def holders(text):
    return {(each.kind, each.name) for each in find_holders(text)}


def applied(project, user, method="compare", branch="", **changes):
    run = project.run(method, **changes)
    act_on(run.change, "approve", user, "Sound.")
    act_on(run.change, "apply", user, branch=branch)
    return run


@pytest.mark.shared_database
def test_no_byte_is_left_of_a_data_set_and_its_applied_run(project, account, client):
    client.force_login(admin := account("admin"))
    version, other = saved(admin, "people", personal(), "rows.jsonl.gz"), project.run()
    run = applied(project, admin, "fewshot", data={"dataset": "people"})
    assert "Zuleika" in project.git("show"), "the candidate quotes cases"
    assert holders(NAME.upper()) == {("data set", str(version)), ("run", run.id), IN_GIT}
    assert holders(UNMAPPED) == {("data set", str(version))}
    assert len(files_with("Zuleika")) > 3

    assert f"assay erase {run}\n" in assay("dataset", "delete", "people").stdout
    assert assay("erase", run.id).returncode == 0
    assert files_with("Zuleika", UNMAPPED) == []
    assert holders(NAME) == {IN_GIT}
    assert assay("find", UNMAPPED).stdout == "Nothing holds it.\n"

    shown = assay("show", run.id, "--json", "--require", "no-regression")
    kept = json.loads(shown.stdout)
    assert (kept["verdict"], kept["evidence_sha256"]) == ("keep", run.evidence_sha256)
    assert (kept["usage"]["calls"], kept["confirmation"]["look"]) == (run.usage.calls, 1)
    assert shown.returncode == 4 and "was erased" in assay("verify", run.id).stderr
    assert assay("verify", "--all").returncode == 0 and verify(other)
    history = f"/prompts/{run.repository_id}/?path={PROMPT_FILE}"
    for path in ("/", "/changes/", history, f"/runs/{run}/cases/", f"/api/v1/changes/{run}/"):
        assert (page := client.get(path)).status_code == 200 and "Zuleika" not in page.text, path
    assert "Never promise a refund." in client.get(history).text
    assert b"Roll back" in client.get(run.get_absolute_url()).content
    client.post(f"/changes/{run}/rollback/")
    assert project.git("diff", "HEAD~2") == "" and "Roll back" in project.git("log", "-1")
    assert files_with("Zuleika") == []
    saved(admin, "again", personal())
    assert project.propose(data={"dataset": "again"}).plan.power.look == 2


def test_an_erased_change_rolls_back_after_its_branch_was_squashed_and_pruned(project, account):
    run = applied(project, admin := account("admin"), branch="better")
    project.git("merge", "--squash", "better")
    project.git("commit", "-m", "Squashed")
    project.git("branch", "-D", "better")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--prune=now")
    erase_runs([run], admin)
    act_on(Change.objects.get(), "rollback", admin)
    assert (project.repo / PROMPT_FILE).read_text() == PROMPT


def test_labels_tries_logs_and_images_go_too(project, account, client):
    client.force_login(admin := account("admin"))
    image = png(1, 2, 3)
    picture = {"type": "image_url", "image_url": {"url": as_url(image)}}
    log = [
        {
            "request": {
                "model": "m",
                "stop": UNMAPPED,
                "messages": [
                    {"role": "user", "content": [{"type": "text", "text": row["input"]}, picture]}
                ],
            },
            "response": {"choices": [{"message": {"role": "assistant", "content": "general"}}]},
        }
        for row in personal(30)
    ]
    version = saved(admin, "log", log)
    project.provider.script = lambda seen: f"Dear {NAME}, {len(seen.system)}"
    labelled = project.run(data={"dataset": "log"}, scorer="human")
    give_labels(labelled, admin, {open_pairs(labelled)[0].name: "left"})
    proposal = propose_try(*read_protocol(project.folder / "protocol.yaml"), cases=2)
    execute(lease := start_here(proposal, freeze(proposal.experiment), admin))
    assert holders(NAME) > {("run", labelled.id), ("try", lease.run_id)}
    assert files_with("IDAT") and files_with(UNMAPPED)

    offered = client.get(page := f"/datasets/{version.pk}/delete/").context["runs"]
    client.post(page, {"runs": [run.id for run in offered]})
    assert files_with("Zuleika", UNMAPPED, "IDAT", as_url(image)) == []
    assert not holders(NAME) and not Label.objects.exists() and not Version.objects.exists()
    assert find_run(labelled.id).status == "cancelled"


def test_erasing_spares_what_others_need_and_is_all_or_none(project, account):
    admin, waiting, queued = account("admin"), project.run(), project.freeze()
    with pytest.raises(AssayError, match="cancel it first"):
        erase_runs([waiting, queued], admin)
    assert verify(find_run(waiting.id))
    erase_runs([waiting], admin)
    assert verify(project.resume(queued)).recomputed_scores == 80
    assert ("run", waiting.id) not in holders("heldout7 about") >= {("run", queued.id)}
    with pytest.raises(AssayError, match="it was erased"):
        act_on(Change.objects.get(run=waiting), "approve", admin, "Sound.")


def test_the_api_finds_erases_and_deletes_for_an_admin_alone(project, account, client):
    admin, run = account("admin"), project.run()
    version = saved(admin, "people", tickets("more", 30))
    requests = [
        ("GET", f"runs/{run}/export/", ""),
        ("POST", "holders/", json.dumps({"text": NAME})),
        ("POST", f"runs/{run}/erase/", ""),
        ("DELETE", f"runs/{run}/", ""),
        ("DELETE", f"datasets/{version.pk}/?versions=all", ""),
    ]
    for user, statuses in ((account("reviewer"), [200, *[403] * 4]), (admin, [200] * 5)):
        client.force_login(user)
        sent = (client.generic(v, f"/api/v1/{p}", b, "application/json") for v, p, b in requests)
        assert [response.status_code for response in sent] == statuses
    done = Entry.objects.filter(actor="admin").reverse().values_list("action", flat=True)
    assert list(done) == ["exported", "erased", "deleted", "deleted"]


def test_age_spares_a_run_that_awaits_review_and_an_empty_home_does_not_verify(project):
    assert assay("verify", "--all").returncode == 2
    run = project.run()
    assert "waiting for review" in assay("delete", "--older-than", 0).stdout
    assert f"Run {run} is deleted" in assay("delete", run.id).stdout
