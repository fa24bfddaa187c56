import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from labapp.approvals.actions import act_on
from labapp.catalog.models import Repository
from labapp.console.diagnostics import checkup
from labapp.lifecycle.history import history_of
from tests.support.project import PROMPT_FILE
from tests.support.provider import Http
from tests.support.world import PROMPT, RULES


def test_each_version_has_its_runs_and_whoever_made_it(project, account, client):
    reviewer, app = account("reviewer"), Repository.objects.get()
    first = project.run()
    act_on(first.change, "approve", reviewer, reason="It reads well.")
    act_on(first.change, "apply", reviewer, branch="tested")
    project.git("merge", "--squash", "tested")
    project.git("commit", "-m", "Squash")
    second = project.run(candidate={"text": {PROMPT_FILE: PROMPT}})
    project.commit({PROMPT_FILE: f"{PROMPT}{RULES}<b>Smile.</b>\n"})
    project.commit({"README.md": "Another file.\n"})

    by_hand, applied, oldest = history_of(app, PROMPT_FILE).versions
    assert [each.runs for each in (by_hand, applied, oldest)] == [[], [second], [first]]
    assert (by_hand.made_by, applied.made_by.user, oldest.made_by) == (None, reviewer, None)
    client.force_login(reviewer)
    address = f"/prompts/{app.id}/?path={PROMPT_FILE}"
    page = client.get(address).text
    assert "Approved by reviewer" in page and "outside Assay" in page and "<b>Smile" not in page
    listed = client.get("/api/v1/prompts/history/", {"repository": "app", "path": PROMPT_FILE})
    assert [each["change"] for each in listed.json()["results"]] == [None, first.id, None]
    assert client.get(f"/prompts/{app.id}/?path=README.md").status_code == 404

    project.model("newer", input_price=0.5)
    plan = client.post(address, {"model": "newer"})
    assert "model: newer" in plan.text and "Freeze and run" in plan.text


@pytest.fixture
def notices(settings):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings.NOTIFY = [f"json://127.0.0.1:{server.server_port}/hook"]
        yield received
        server.shutdown()


def test_a_pause_and_a_keep_are_announced(project, notices):
    script, project.provider.script = project.provider.script, lambda seen: Http(401)
    run = project.run(question="Better, <!channel> @everyone?")
    project.provider.script = script
    project.resume(run)
    paused, kept = notices
    assert paused["title"].startswith("Assay: paused") and "the key" in paused["message"]
    assert "awaits review" in kept["title"] and kept["message"].endswith(f"/runs/{run.id}/")
    assert "<!channel>" not in kept["title"] and "@everyone" not in kept["title"]


def test_a_wrong_address_stops_no_run_and_the_doctor_names_it(project, settings):
    settings.NOTIFY = ["nonsense://secret"]
    assert project.run().verdict == "keep"
    [found] = [each for each in checkup() if each.name == "notices"]
    assert not found.passed and "Address 1" in found.detail and "secret" not in found.detail
