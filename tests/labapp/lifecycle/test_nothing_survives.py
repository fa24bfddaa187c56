"""A personal detail is planted in each text that a person can write, and then erased."""

import re
import subprocess

from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import URLResolver, get_resolver

from labapp.approvals.actions import act_on
from labapp.approvals.corrections import propose_correction
from labapp.base.audit.models import Entry, log
from labapp.datasets.models import Exposure
from labapp.datasets.versions import receive
from labapp.lifecycle.controls import create_run
from labapp.lifecycle.drift import read_rounds
from labapp.lifecycle.erasing import delete_and_purge, delete_dataset, erase
from labapp.lifecycle.scheduling import add_schedule
from labapp.lifecycle.survivors import CONFIRMATION, PLAN, PROTOCOL, TABLES
from labapp.lifecycle.text_search import find_holders
from labapp.protocols.experiment import freeze
from labapp.protocols.frozen import Frozen
from labapp.protocols.models import Look
from labapp.protocols.plan import Plan
from labapp.runs.models import find_run
from methods.core.stats.verdict import Confirmation
from tests.methods.core.scoring.judges.scripts import ANCHORS, EXAMPLES, honest, judged_by
from tests.support.project import PROMPT_FILE, assay
from tests.support.provider import Http
from tests.support.world import PROMPT, RULES, spelled, tickets

NAME = "Zuleika"


def planted(where):
    """So that a failure says which one was left."""
    return f"{NAME}_{where}"


def plant_in_cases(project):
    for split, number in {"train": 8, "validation": 4, "heldout": 24}.items():
        cases = [
            row
            | {"input": f"{planted('input')} {spelled(n)} {row['input']}"}
            | {part: f"{planted(part)} {split} {spelled(n)}" for part in ("id", "group", "context")}
            | {"slice": planted("slice"), "note": planted("unused_column")}
            for n, row in enumerate(tickets(split, number))
        ]
        project.cases(split, cases)


def routes(patterns, prefix="/"):
    for pattern in patterns:
        path = prefix + str(pattern.pattern).removeprefix("^").removesuffix("$")
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, path)
        elif "format>" not in path:
            yield path


def every_address(runs, corrections):
    """Every route that takes no name, and every one that takes a run's or a change's."""
    for route in dict.fromkeys(routes(get_resolver().url_patterns)):
        route = route.replace("(?P<name>report\\.md|report\\.json|cases\\.csv)", "report.md")
        template, names = re.subn(r"\(\?P<[^)]*\)|<[^>]*>", "{}", route)
        if not names and "schema" not in route:
            yield route
        elif names == 1 and re.search("runs/|changes/|corrections/|workbench/|tries/", route):
            yield from (template.format(each.id) for each in (*runs, *corrections))
    for run in runs:
        yield f"/admin/runs/run/{run.id}/change/"
        yield f"/admin/protocols/frozenprotocol/{run.protocol_id}/change/"
    yield f"/prompts/{runs[0].repository_id}/?path={PROMPT_FILE}"
    yield f"/api/v1/prompts/history/?repository=app&path={PROMPT_FILE}"


def left_in(text):
    return set(re.findall(rf"{NAME}_\w+", text))


def left_on_disk():
    # In another process: closing the database's file in this one would drop SQLite's locks.
    command = ["grep", "-roa", rf"{NAME}_[a-z_]*", settings.HOME]
    return set(subprocess.run(command, capture_output=True, text=True).stdout.splitlines())


def test_no_planted_detail_is_left_anywhere(project, account, client, caplog, monkeypatch):
    client.force_login(admin := account("admin"))
    plant_in_cases(project)
    script = judged_by(honest)
    project.provider.script = lambda seen: (
        script(seen) if seen.shape else f"{script(seen)}\n{planted('reply')}"
    )
    criterion = {
        "name": planted("criterion"),
        "question": planted("judges_question"),
        "anchors": {score: f"{text} {planted('anchor')}" for score, text in ANCHORS.items()},
    }
    examples = [each | {"task": f"{each['task']} {planted('example')}"} for each in EXAMPLES]
    proposal = project.propose(
        question=planted("question"),
        candidate={"text": {PROMPT_FILE: f"{PROMPT}{RULES}Ask {planted('candidate')}.\n"}},
        scorer={"name": "rubric", "criteria": [criterion], "calibration": examples},
        guardrails=[{"check": "score", "floor": 0.1, "slice": planted("slice")}],
    )
    key = planted("idempotency_key")
    judged = project.resume(create_run(proposal, freeze(proposal.experiment), admin, key))
    act_on(judged.change, "approve", admin, planted("approval"), accept_unproven=True)
    act_on(judged.change, "apply", admin)

    freeze(project.propose(question=planted("never_started")).experiment)
    measured = project.run("measure", question=planted("measurement"))
    add_schedule("daily", measured, "1d", None, admin)
    read_rounds()
    project.provider.script = lambda seen: Http(401, planted("providers_error"))
    stopped = project.run("fewshot", question=planted("stopped"))
    deleted = project.run("ace", question=planted("deleted"))
    delete_and_purge(deleted, admin)
    assert not Entry.objects.filter(detail__contains=planted("deleted")).exists()
    log(admin, "deleted", deleted.id, planted("logged_by_a_release"))

    text, base = {"README.md": planted("correction")}, project.git("rev-parse", "HEAD").strip()
    rejected = propose_correction(admin, "app", planted("title"), text, [PROMPT_FILE], base)
    act_on(rejected, "reject", admin, planted("rejection"))
    text = {"README.md": "A shop."}
    corrected = propose_correction(
        admin, "app", planted("applied_title"), text, [PROMPT_FILE], base
    )
    for action in ("approve", "apply"):
        act_on(corrected, action, admin, planted("corrections_approval"))
    file = SimpleUploadedFile(f"{planted('filename')}.csv", f"input\n{planted('cell')}\n".encode())
    receive(admin, "people", file)
    hashes = (Look.objects.count(), Exposure.objects.count())
    assert len({line.rpartition(":")[2] for line in left_on_disk()}) >= 24

    # Just as Find advises, and no more.
    remedies = [each.remedy.partition(",")[0].split() for each in find_holders(NAME)]
    assert ["assay", "dataset", "delete", "people"] in remedies
    caplog.clear()
    said = delete_dataset("people", admin)
    said += erase([words[2] for words in remedies if words[:2] == ["assay", "erase"]], admin)
    assert [(each.kind, each.name) for each in find_holders(NAME)] == [("repository", "app")]

    def showing_it():
        for address in every_address([judged, measured, stopped], [rejected, corrected]):
            reply = client.get(address)
            assert reply.status_code < 500, address
            if left_in(reply.getvalue().decode(errors="replace")):
                yield address

    # The form for a new run has the repository's prompt as it is today, to be edited.
    assert set(showing_it()) == {"/runs/new/"}
    for command in (("runs", "--json"), ("show", judged.id), ("show", measured.id)):
        done = assay(*command)
        assert done.returncode == 0 and not left_in(done.stdout + done.stderr), command
    assert assay("export", judged.id, project.folder / "run.zip").returncode == 3
    assert not left_in(" ".join([*said, caplog.text]))

    for change in (corrected.id, judged.id):
        assert client.post(f"/api/v1/changes/{change}/rollback/").status_code == 200
    assert (project.repo / PROMPT_FILE).read_text() == PROMPT
    assert not set(showing_it())
    assert not left_on_disk()
    assert (Look.objects.count(), Exposure.objects.count()) == hashes
    assert find_run(judged.id).change.unproven == (judged.verdict != "keep")


def test_the_api_gives_no_diff_of_an_erased_run(project, account, client):
    client.force_login(admin := account("admin"))
    run = project.run()
    for action in ("approve", "apply"):
        act_on(run.change, action, admin, "Sound.")
    erase([run.id], admin)
    assert client.get(f"/api/v1/changes/{run}/diff/").status_code == 409


def test_the_list_of_survivors_names_only_what_exists():
    for table, shape in TABLES.items():
        assert shape.keys() <= {field.name for field in table._meta.fields}
    for shape, kind in ((PLAN, Plan), (CONFIRMATION, Confirmation), (PROTOCOL, Frozen)):
        assert shape.keys() <= kind.model_fields.keys()
