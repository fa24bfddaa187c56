"""The demo, with a provider that replays what its real model said to the same requests."""

import json
import re
import subprocess
import sys
from urllib.parse import urljoin, urlsplit

import pytest
from django.conf import settings
from playwright.sync_api import expect

from labapp.catalog.models import LanguageModel
from labapp.demo import setup
from labapp.demo.server import MODEL
from labapp.evidence.verify import verify
from labapp.lifecycle.controls import start
from labapp.protocols.sources import Sources
from labapp.runs.models import Run
from tests.methods.real_replies import recorded
from tests.support.project import assay
from tests.support.provider import Http

WITHOUT_THE_DOWNLOAD = """
import os, sys, django
os.environ["DJANGO_SETTINGS_MODULE"] = "labapp.settings"
django.setup()
from labapp.cli import main
from labapp.console.management.commands import demo
port = int(sys.argv.pop(1))
demo.download, demo.check_extra = sys.stdin.readline, lambda: None
demo.start_model = lambda services: demo.setup.register_model(port)
main()
"""


@pytest.fixture
def port(project):
    replies, unheard = recorded("demo"), Http(400, "The request has changed: record the demo anew.")
    project.provider.script = lambda seen: replies.get(seen.system, {}).get(seen.last, unheard)
    return urlsplit(project.provider.url).port


@pytest.fixture
def link(port):
    command = [sys.executable, "-c", WITHOUT_THE_DOWNLOAD, str(port), "demo", "--port", "0"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            said = (re.search("http.*=.*", line) for line in demo.stderr)
            yield next(filter(None, said))[0], lambda: print(file=demo.stdin, flush=True)
        finally:
            demo.terminate()
            assert "Traceback" not in demo.communicate(timeout=60)[1]


def test_from_the_command_to_an_applied_change_and_the_next_step(project, link, browser):
    page, (link, finish_download) = browser.new_page(), link
    page.goto(link)
    page.get_by_role("link", name="Read a recorded run meanwhile").click()
    expect(page.get_by_text("This run was recorded")).to_be_visible()
    expect(page.locator("#verdict")).to_contain_text("The candidate is better")
    for tab in page.get_by_role("navigation", name="This run").get_by_role("link").all():
        assert page.request.get(urljoin(link, tab.get_attribute("href"))).status == 200
    assert verify(Run.objects.get())
    finish_download()
    page.goto(urljoin(link, "/"))
    expect(page.get_by_role("heading", name="Next, your own prompt")).to_be_visible()
    page.get_by_role("link", name="Read the verdict and the change").click(timeout=60_000)
    expect(page.locator("#verdict")).to_contain_text("The candidate is better")
    expect(page.locator("#change")).to_contain_text("damaged product: shipping")
    expect(page.locator("#worse")).to_contain_text("billing")
    run = Run.objects.get(demo="helpdesk")
    result, [control] = run.confirmation, run.metrics["controls"]
    assert result["candidate"] - max(result["baseline"], control["score"]) > 0.2

    page.get_by_label("Reason").fill("That is our policy.")
    page.get_by_role("button", name="Approve", exact=True).click()
    page.get_by_role("button", name="Apply", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("is applied by commit")
    assert "damaged product" in (settings.HOME / "demo-repository" / setup.PROMPT).read_text()

    calls = len(project.provider.requests)
    assert json.loads(assay("demo", "--no-serve", "--json").stdout)["id"] == run.id
    assert len(project.provider.requests) == calls


def test_the_invitation_ends_with_a_run_of_ones_own(project, port, account, client):
    client.force_login(admin := account("admin"))
    Run.objects.filter(id=project.freeze(author=admin).id).update(demo="helpdesk")
    assert "Next, your own prompt" in client.get("/").text
    project.freeze()
    assert "Next, your own prompt" not in client.get("/").text


def test_an_earlier_demo_on_another_model_is_not_taken_for_this_one(project, port, account):
    project.model("demo", model="HuggingFaceTB/SmolLM2-360M-Instruct")
    start(project.protocol().read_text(), Sources(project.folder), account("admin"), "demo-0")
    setup.register_model(port)
    assert (setup.earlier_run(), LanguageModel.objects.get(name="demo").model) == (None, MODEL)
