import asyncio
import threading

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from labapp.extensions.research.models import LiteratureService
from labapp.runs.models import Run
from labapp.workers.queue import wake_a_worker
from tests.methods.research.scripts import (
    EXAMPLES,
    ROOT,
    claims,
    contract,
    finish,
    fourth_order,
    link,
    python,
    write,
)
from tests.support.browser import sign_in
from tests.support.provider import Say

MARKUP = "<script>alert(1)</script>"


@pytest.mark.served
def test_watching_a_campaign_and_reading_its_evidence(campaigns, account, page):
    first, *work, closing, last = fourth_order("rk4", "supported", "--plot")
    opened, seen_live = threading.Event(), threading.Event()

    def after(event, call):
        async def reply(seen):
            await asyncio.to_thread(event.wait)
            return Say(tool_calls=[call])

        return reply

    sign_in(page, account("viewer").username)
    calls = [after(opened, first), *work, after(seen_live, closing), last]
    skills = [str(EXAMPLES / "integrator/convergence")]
    run = campaigns.freeze(calls, literature=True, skills=skills)
    try:
        wake_a_worker()
        page.goto(reverse("notebook", args=[run.id]))
        expect(page.get_by_text("The agent has done nothing yet.")).to_be_visible()
        opened.set()
        expect(page.get_by_text("Halve the step three times.")).to_be_visible()
        expect(page.get_by_text("def rk4(y, h):")).to_be_visible()
        expect(page.get_by_alt_text("The plot order.png")).to_have_js_property("naturalWidth", 448)
        page.goto(run.get_absolute_url())
        expect(page.locator("#latest")).to_contain_text("Linked order.json")
        page.get_by_role("link", name="Notebook", exact=True).click()
    finally:
        opened.set()
        seen_live.set()
    expect(page.get_by_text("I measured the order of rk4.")).to_be_visible()
    expect(page.locator("#content")).to_have_attribute("data-every", "")

    page.goto(run.get_absolute_url())
    expect(page.locator("#established")).to_contain_text("Supported")
    expect(page.locator("#account")).to_contain_text("I measured the order of rk4.")
    page.locator("#established").get_by_role("link", name="order.json").click()
    expect(page.get_by_role("row", name="order < 3.5")).to_contain_text("No")
    expect(page.get_by_role("row", name="residual < 0.05")).to_contain_text("Yes")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text().startswith('{"order": ')


def test_what_the_agent_makes_is_never_active_content(campaigns, account, client):
    draw = f"open('a.svg', 'w').write('<svg>{MARKUP}</svg>'); open('b.png', 'w').write('{MARKUP}')"
    run = campaigns.run(
        [
            *(write("page.html", MARKUP), python("-c", f"{draw}; print('{MARKUP}')", note=MARKUP)),
            contract(observable=MARKUP),
            *(link(path, sufficient=False) for path in ("page.html", "a.svg", "b.png")),
            (MARKUP, {"argv": [1, {}], "note": [MARKUP], "items": MARKUP}),
            lambda seen: Say(MARKUP),
            lambda seen: Say("half", finish_reason="length"),
            finish(MARKUP),
        ]
    )
    evidence = claims(run)[ROOT].evidence
    pages = [reverse(name, args=[run.id]) for name in ("run", "notebook", "report")]
    pages += [reverse("evidence", args=[run.id, ROOT, n]) for n in range(3)]
    assert all(client.get(url).status_code == 302 for url in pages)

    client.force_login(account("viewer"))
    for url in pages:
        text = client.get(url).content.decode()
        assert MARKUP not in text and "&lt;script&gt;alert(1)" in text, url
    assert client.get(pages[1]).content.count(b"The agent says") == 2
    for item in evidence:
        assert client.get(reverse("plot", args=[run.id, item.sha256])).status_code == 404
        file = client.get(reverse("blob", args=[run.id, item.sha256]), {"name": item.path})
        assert file["Content-Type"] == "application/octet-stream"
        assert file["Content-Disposition"].startswith("attachment")
    assert client.get(reverse("evidence", args=[run.id, ROOT, 3])).status_code == 404


def test_an_admin_moves_a_service_and_registers_a_capability(library, account, client):
    client.force_login(account("admin"))
    service = LiteratureService.objects.get(name="crossref")
    url = reverse("admin:research_literatureservice_change", args=[service.id])
    assert client.post(url, {"base_url": "not a URL"}).status_code == 200
    assert client.post(url, {"base_url": f"{library.url}/moved"}).status_code == 302
    assert LiteratureService.objects.get(name="crossref").base_url.endswith("/moved")

    folder, add = EXAMPLES / "diffusion/heat1d", reverse("admin:research_capability_add")
    form = {"name": "heat1d", "executable": folder / "heat1d", "skill": folder, "aspects": "all"}
    assert b"holds a SKILL.md" in client.post(add, form).content
    sound = form | {"skill": folder / "skill", "health_args": "--version"}
    assert client.post(add, sound).status_code == 302


def test_the_notebook_keeps_its_page_when_another_begins(campaigns, account, client, monkeypatch):
    monkeypatch.setattr("labapp.extensions.research.urls.CELLS_A_PAGE", 2)
    run = campaigns.run([*(write(f"{n}.txt", "") for n in range(3)), finish("Done.")])
    Run.objects.update(status="queued")
    client.force_login(account("viewer"))
    notebook = reverse("notebook", args=[run.id])
    assert client.get(notebook).url == f"{notebook}?page=2"
    earlier = client.get(notebook, {"page": 1}).text
    assert "0.txt" in earlier and '<a href="?page=2">Newer cells</a>' in earlier
