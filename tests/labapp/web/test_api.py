import csv
import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from markdown_it import MarkdownIt
from rest_framework.test import APIClient

from labapp.accounts.users import api_token
from labapp.base.artifacts import store
from labapp.evidence.run_object import RunObject
from labapp.runs.models import Run
from tests.support.project import PROMPT_FILE, assay
from tests.support.world import PROMPT, RULES, tickets

pytestmark = pytest.mark.shared_database


@pytest.fixture
def api(account):
    def sign_in(role, name=None):
        client = APIClient(headers={"Authorization": f"Token {api_token(account(role, name))}"})
        client.default_format = "json"
        return client

    return sign_in


def upload(client, cases):
    file = SimpleUploadedFile("tickets.json", json.dumps(cases).encode())
    return client.post("/api/v1/uploads/", {"file": file}, format="multipart").json()["id"]


def split(client, cases):
    body = {"split": {"train": 0.4, "validation": 0.2, "heldout": 0.4}}
    return client.post(f"/api/v1/uploads/{upload(client, cases)}/split/", body).json()


def protocol(dataset):
    return {
        "question": "Do rules help?",
        "method": "compare",
        "models": {"target": "scripted"},
        "baseline": {"repo": "app", "files": [PROMPT_FILE]},
        "candidate": {"text": {PROMPT_FILE: PROMPT + RULES}},
        "data": {"dataset": dataset},
        "budget": {"calls": 100},
    }


def test_the_whole_job_through_the_api(project, api):
    client = api("reviewer")
    body = {"protocol": protocol(split(client, tickets("t", 100))["reference"])}
    assert client.post("/api/v1/runs/plan/", body).json()["calls"] == 80

    key = {"Idempotency-Key": "once"}
    first, again = (client.post("/api/v1/runs/", body, headers=key) for _ in range(2))
    assert (first.status_code, again.status_code, Run.objects.count()) == (201, 200, 1)
    body["protocol"]["seed"] = 2
    assert client.post("/api/v1/runs/", body, headers=key).json()["code"] == "conflict"

    url = f"/api/v1/runs/{first.json()['id']}/"
    assert client.post(f"{url}pause/").json()["status"] == "paused"
    assert client.post(f"{url}resume/").json()["status"] == "queued"
    assert client.get(f"{url}cases/").json()["count"] == 0
    project.resume(Run.objects.get())

    run = client.get(url).json()
    assert run == json.loads(assay("show", run["id"], "--json").stdout)
    assert run.keys() == RunObject.__annotations__.keys()
    assert [
        client.get(f"/api/v1/runs/?verdict={v}").json()["count"] for v in ("keep", "discard")
    ] == [1, 0]
    fixed = client.get(f"{url}cases/?show=fixed&page_size=5").json()
    assert (fixed["count"], len(fixed["results"])) == (run["confirmation"]["fixed"], 5)
    step = client.get(f"{url}step/", {"key": fixed["results"][0]["candidate"]["key"] + "/target"})
    assert step.json()["request"] in [seen.body for seen in project.provider.requests]
    assert "+Send amber" in client.get(f"{url}bundles/{run['candidate']['sha256']}/").json()["diff"]
    assert client.post(f"{url}verify/").json()["recomputed_scores"] == 80
    assert client.get("/api/v1/claims/?status=supported&q=rules").json()["count"] == 1

    assert client.post(f"{url}apply/").status_code == 409
    assert client.post(f"{url}approve/", {}).json()["message"].startswith("reason:")
    assert client.post(f"{url}approve/", {"reason": "Good."}).json()["review"] == "approved"
    assert client.post(f"{url}apply/").json()["review"] == "applied"
    [commit] = client.get(f"/api/v1/changes/{run['id']}/").json()["commits"]
    assert commit["sha"] == project.git("rev-parse", "HEAD").strip()
    assert client.get("/api/v1/log/?action=applied").json()["results"][0]["actor"] == "reviewer"


def test_an_admin_manages_the_catalog(project, api):
    client = api("admin")
    model = {"name": "gpt-4.1", "base_url": project.provider.url, "model": "m"}
    assert client.post("/api/v1/models/", model | {"extra_body": {"n": 9}}).status_code == 400
    first = client.post("/api/v1/models/", model).json()["fingerprint"]
    assert (
        client.patch("/api/v1/models/gpt-4.1/", {"temperature": 1}).json()["fingerprint"] != first
    )
    project.provider.script = lambda seen: "1 2 3"
    assert client.post("/api/v1/models/gpt-4.1/check/").json()[0]["passed"]
    assert (
        client.post("/api/v1/repositories/", {"name": "x", "path": str(project.folder)}).status_code
        == 400
    )
    client.post("/api/v1/users/", {"username": "new", "role": "viewer", "password": "long enough"})
    assert client.patch("/api/v1/users/new/", {"role": "runner"}).json()["role"] == "runner"


def test_held_out_rows_stay_hidden_until_a_confirmation_uses_them(project, api, client):
    uploader, other = api("runner"), api("admin")
    pending = upload(uploader, tickets("t", 100))
    assert uploader.get(f"/api/v1/uploads/{pending}/").json()["cases"] == 100
    assert other.get(f"/api/v1/uploads/{pending}/").status_code == 404

    version = split(uploader, tickets("t", 100))
    uploader.post("/api/v1/runs/", {"protocol": protocol("tickets")})
    run = Run.objects.get()
    sha = run.protocol.frozen.cases["heldout"]
    client.force_login(run.author)
    paths = [f"/datasets/{version['id']}/", f"/api/v1/datasets/{version['id']}/"]
    paths += [
        f"/runs/{run.id}/{p}" for p in ("", "cases/", "cases.csv", "report.json", f"blobs/{sha}/")
    ]
    paths += [
        f"/api/v1/runs/{run.id}/{p}" for p in ("protocol/", f"blobs/{sha}/", f"bundles/{sha}/")
    ]
    shown = "".join(client.get(path).content.decode() for path in paths)
    assert version["sample"][0]["input"] in shown
    assert not [case for case in store.get_json(sha) if case["input"] in shown]


def test_the_audit_of_an_upload_names_rows(database, api):
    cases = [*tickets("t", 12), {"input": "T0 about the amber form", "expected": "sales"}]
    findings = " ".join(split(api("runner"), cases)["findings"])
    assert "different answers: row 1 and row 13" in findings
    assert "a verdict needs 10" in findings


def test_downloads_keep_text_as_text(project, api):
    markup = "<b>bold</b> [link](x) ![image](x)\n# heading"
    project.cases("heldout", [case | {"expected": "-1"} for case in tickets("=cmd() run", 12)])
    project.write({f"draft/{PROMPT_FILE}": f"```\n{markup}\n```\n"})
    project.provider.script = lambda seen: "@SUM(1) " + "long " * 2000
    run, client = project.run(question=markup), api("runner")
    files = f"/api/v1/runs/{run.id}/files"

    row = next(
        csv.DictReader(io.StringIO(client.get(f"{files}/cases.csv/").content.decode("utf-8-sig")))
    )
    assert (row["input"][:7], row["expected"]) == ("'=cmd()", "'-1")
    assert row["candidate_answer"] == "'@SUM(1) " + "long " * 2000
    html = MarkdownIt().render(client.get(f"{files}/report.md/").content.decode())
    assert "&lt;b&gt;bold" in html
    assert not [tag for tag in ("<b>", "<a ", "<img", "<h1>heading") if tag in html]
    assert client.get(f"{files}/report.json/").json()["question"] == markup


def test_the_schema_is_valid_and_complete(database, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/runs/{id}/approve/" in (tmp_path / "schema.yaml").read_text()


def test_no_migration_is_missing(database):
    call_command("makemigrations", "--check", "--dry-run", stdout=(output := io.StringIO()))
    assert "No changes" in output.getvalue()


@pytest.mark.parametrize("body", ["{", "[]", '{"protocol": 3}', "[" * 100_000], ids=range(4))
def test_a_malformed_request_gets_a_plain_error(api, body):
    response = api("runner").post("/api/v1/runs/", body, content_type="application/json")
    assert (response.status_code, response.json()["code"]) == (400, "bad_input")


def test_an_unknown_route_gets_a_plain_error(api):
    assert api("viewer").get("/api/v1/nope/").json()["code"] == "not_found"
