"""From an empty installation, each goal takes three pages and at most eight fields."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from labapp.catalog.models import LanguageModel, Repository
from labapp.dialects.presets import PRESETS
from labapp.runs.models import Run
from tests.support.browser import sign_in
from tests.support.forms import Shown, lines
from tests.support.world import PROMPT, RULES, tickets

SHOP = Path(__file__).parents[3] / "examples" / "shop"


@pytest.fixture
def empty(project, monkeypatch):
    """Two providers lead to the scripted one. OpenAI's models have prices."""
    LanguageModel.objects.all().delete()
    Repository.objects.all().delete()
    for name in ("ollama", "openai"):
        local = replace(PRESETS[name], base_url=project.provider.url, key_variable="", settings={})
        monkeypatch.setitem(PRESETS, name, local)
    return project


def test_an_edit_in_the_browser(empty, account, page):
    sign_in(page, account("admin").username)
    pages = []
    page.on(
        "request",
        lambda sent: (
            sent.is_navigation_request() and not sent.redirected_from and pages.append(sent.url)
        ),
    )
    page.get_by_role("link", name="New run").click()
    page.get_by_label("Test my edit").check()
    page.get_by_label("Your new version", exact=True).fill(PROMPT + RULES)
    expect(page.locator(".field:visible, fieldset")).to_have_count(7)
    page.get_by_label("Prompt", exact=True).fill(PROMPT)
    page.get_by_label("A file of cases").set_input_files(empty.folder / "heldout.jsonl")
    expect(page.get_by_text("heldout.jsonl is uploaded")).to_be_visible()
    page.get_by_label("Model", exact=True).fill("ollama/scripted")
    page.get_by_role("button", name="Show the plan").click()
    expect(page.locator("#proves")).to_contain_text("have not been tested before")
    page.get_by_role("button", name="Freeze and run").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    empty.resume(Run.objects.get())
    expect(page.locator("#verdict")).to_contain_text("The candidate is better")
    assert len(pages) == 3


def conversations():
    rows = [json.loads(line) for line in (SHOP / "heldout.jsonl").read_text().splitlines()]
    canned = {"tool_results": {"look_up": "open", "cancel": "done"}}
    return [{"input": row["input"], "checks": row["checks"][:1], **canned} for row in rows]


TWO_MODELS = {
    "text": PROMPT + RULES,
    "target": "openai/gpt-4o",
    "other_models": "openai/gpt-4o-mini",
}


@pytest.mark.parametrize(
    ("goal", "typed", "fields", "verdict"),
    [
        ("improve", {}, 6, "keep"),
        ("model", TWO_MODELS, 7, "inconclusive"),
        ("score", {}, 6, ""),
        ("agent", {"tools_text": (SHOP / "tools.json").read_text()}, 7, ""),
    ],
)
def test_each_other_goal(empty, account, client, goal, typed, fields, verdict):
    client.force_login(account("admin"))
    cases = tickets("t", 100 if goal == "improve" else 20)
    if goal == "agent":
        cases, empty.provider.script = conversations(), lambda seen: "Thank you. ###STOP###"
    first = Shown(client.get("/runs/new/")).values
    form = Shown(client.post("/runs/new/", first | {"goal": goal, "redraw": "1"}))
    file = SimpleUploadedFile("cases.jsonl", lines(cases))
    typed = {"text": PROMPT, "target": "ollama/scripted", "upload-data-file": file} | typed
    assert set(typed) < form.unfolded and len(form.unfolded) == fields

    plan = client.post("/runs/new/", form.values | typed)
    assert "plan" in plan.context, plan.context["form"].errors
    started = client.post("/runs/new/yaml/", Shown(plan).values | {"start": plan.context["key"]})
    run = empty.resume(Run.objects.get())
    assert (run.status, run.verdict) == ("finished", verdict), run.reason
    assert "held-out" in client.get(started.url).text
