"""The whole job in real Chromium, on `assay serve` with its Celery worker."""

from threading import Event

import pytest
from playwright.sync_api import expect

from labapp.catalog.models import LanguageModel, Repository
from labapp.runs.models import Run
from labapp.web.forms.goals import GOALS
from tests.support.accessibility import assert_accessible, serious_findings
from tests.support.browser import sign_in
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, scripted_model, tickets

MARKUP = "<img src=x id=planted><script>document.title='planted'</script>"
FAULTY = "<p><input></p><p id=dim>Black in the dark too</p>"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


@pytest.mark.served
def test_from_an_empty_installation_to_an_applied_commit(project, account, page):
    LanguageModel.objects.all().delete()
    Repository.objects.all().delete()
    account("reviewer")
    account("admin", "owner")
    page.goto("/login/")
    assert_accessible(page)
    page.evaluate("(html) => document.forms[0].insertAdjacentHTML('afterbegin', html)", FAULTY)
    page.locator("#dim").evaluate("(text) => (text.style.color = 'black')")
    found = serious_findings(page)
    assert len(found) == 2 and found[0].startswith("label") and "Dark, on a phone: col" in found[1]
    sign_in(page, "owner")
    assert_accessible(page)

    follow(page, "Register a model")
    page.get_by_label("Name:", exact=True).fill("small")
    page.get_by_role("heading", name="Endpoint").click()
    page.get_by_label("Base URL").fill(project.provider.url)
    page.get_by_label("Model:", exact=True).fill("scripted")
    project.provider.script = lambda seen: "1 2 3"
    press(page, "Save and check")
    expect(page.get_by_text("Answers as 'scripted'")).to_be_visible()
    expect(page.get_by_text("Fingerprint history")).to_be_visible()
    assert_accessible(page)
    project.provider.script = scripted_model
    page.goto("/admin/catalog/languagemodel/")
    assert_accessible(page)
    page.goto("/")
    follow(page, "Register the git repository")
    page.get_by_label("Name:", exact=True).fill("app")
    page.get_by_label("Path").fill(str(project.repo))
    press(page, "Save")

    page.goto("/")
    follow(page, "Upload labelled cases")
    rows = "".join(f"{case['input']};{case['expected']};007\r\n" for case in tickets("t", 100))
    project.write({"tickets.csv": "\ufeffExport\r\n\r\nMessage;Queue;Code\r\n" + rows})
    page.get_by_label("File").set_input_files(project.folder / "tickets.csv")
    press(page, "Upload and preview")
    expect(page.get_by_role("cell", name="007").first).to_be_visible()
    page.get_by_label("Input").select_option("Message")
    page.get_by_label("Expected").select_option("Queue")
    press(page, "Split and save")
    expect(page.locator("#looks")).to_have_text("0")
    dataset = page.url
    assert_accessible(page)

    follow(page, "New run")
    press(page, "Show the plan")
    expect(page.get_by_text("Tick a prompt above")).to_be_visible()
    assert_accessible(page)
    for name in reversed(GOALS):
        page.locator(f"#goal-{name}").check()
        expect(page.locator(f"#goal-{name}[checked]")).to_be_visible()
        assert_accessible(page)
    page.get_by_text("Title and method").click()
    page.get_by_label("Question").fill("Does a playbook help?")
    page.get_by_label("Method", exact=True).select_option("fewshot")
    expect(page.get_by_label("Pool")).to_be_visible()
    page.get_by_label("Method", exact=True).select_option("ace")
    page.get_by_label("Batch size").fill("20")
    page.get_by_label("Prompt files").fill(PROMPT_FILE)
    press(page, "Show the plan")
    expect(page.get_by_text("about four times in five")).to_be_visible()
    assert not Run.objects.exists()
    assert_accessible(page)

    watched = Event()
    project.provider.script = lambda seen: watched.wait(60) and scripted_model(seen)
    project.provider.delay = 0.5
    press(page, "Freeze and run")
    expect(page.get_by_role("progressbar", name="This stage")).to_be_visible()
    assert_accessible(page)
    watched.set()
    press(page, "Pause")
    expect(page.get_by_text("Paused on request.")).to_be_visible()
    project.provider.delay = 0
    press(page, "Resume")
    expect(page.locator("#verdict")).to_contain_text("The candidate is better")
    assert Run.objects.get().protocol.frozen.method.options["batch_size"] == 20
    assert_accessible(page)

    follow(page, "Cases")
    page.get_by_role("link", name="Fixed").click()
    page.get_by_role("searchbox").fill("amber")
    page.keyboard.press("Enter")
    page.wait_for_url("**show=fixed&q=amber")
    expect(page.locator("tbody")).not_to_contain_text("green")
    assert_accessible(page)
    page.locator("tbody a").first.click()
    expect(page.get_by_text("Send amber tickets to billing.").first).to_be_visible()
    assert_accessible(page)

    sign_in(page, "reviewer")
    assert_accessible(page)
    follow(page, "Does a playbook help?")
    expect(page.locator("#change")).to_contain_text("Send amber tickets to billing.")
    assert_accessible(page)
    page.get_by_label("Reason").fill("The rules are right.")
    press(page, "Approve")
    expect(page.get_by_role("button", name="Apply")).to_be_visible()
    assert_accessible(page)
    press(page, "Apply")
    expect(page.get_by_role("alert")).to_contain_text("is applied by commit")
    tested = Run.objects.get().change.bundles[1].text(PROMPT_FILE)
    assert project.git("show", f"HEAD:{PROMPT_FILE}") == tested
    press(page, "Roll back")
    expect(page.get_by_role("alert")).to_contain_text("is rolled back")
    assert (project.repo / PROMPT_FILE).read_text() == PROMPT

    for path in ("/runs/", "/datasets/", "/claims/", "/prompts/"):
        page.goto(path)
        assert_accessible(page)
    follow(page, PROMPT_FILE)
    expect(page.get_by_role("heading", level=1)).to_contain_text(PROMPT_FILE)
    assert_accessible(page)
    page.goto(dataset)
    expect(page.locator("#looks")).to_have_text("1")
    page.get_by_text("More", exact=True).click()
    follow(page, "Audit log")
    expect(page.locator("tbody")).to_contain_text("The rules are right.")


def test_a_fact_correction_and_a_clone(project, account, page):
    run = project.run()
    sign_in(page, account("reviewer").username)
    page.goto(run.get_absolute_url())
    follow(page, "Clone")
    expect(page.get_by_label("Test my edit")).to_be_checked()
    press(page, "Show the plan")
    expect(page.get_by_text("2nd")).to_be_visible()

    follow(page, "Changes")
    follow(page, "Correct a fact")
    page.get_by_label("File").fill(PROMPT_FILE)
    press(page, "Open the file")
    expect(page.get_by_label("Corrected text")).to_have_value(PROMPT)
    page.get_by_label("Corrected text").fill(PROMPT + "We close at five.\n")
    page.get_by_label("What was wrong").fill("The closing time was missing")
    page.get_by_label("Sources").fill("README.md")
    press(page, "Send for review")
    expect(page.locator("#decision")).to_contain_text("Unverified")
    page.get_by_label("Reason").fill("As in the source.")
    press(page, "Approve")
    press(page, "Apply")
    expect(page.get_by_role("alert")).to_contain_text("is applied")
    assert (project.repo / PROMPT_FILE).read_bytes() == f"{PROMPT}We close at five.\n".encode()


def test_each_role_is_offered_and_allowed_only_its_part(project, account, page):
    run = project.run()
    for role, may_run, may_review in [("viewer", 0, 0), ("runner", 1, 0), ("reviewer", 1, 1)]:
        sign_in(page, account(role).username)
        page.goto(run.get_absolute_url())
        expect(page.get_by_role("link", name="Clone")).to_have_count(may_run)
        expect(page.get_by_role("button", name="Approve")).to_have_count(may_review)
        expect(page.get_by_role("link", name="Admin", include_hidden=True)).to_have_count(0)
        token = {"X-CSRFToken": page.locator("[name=csrfmiddlewaretoken]").first.input_value()}
        for path in (f"/changes/{run.id}/apply/", f"/api/v1/runs/{run.id}/apply/"):
            assert (page.request.post(path, headers=token).status != 403) == may_review
        assert (page.goto("/runs/new/").status != 403) == may_run
        assert page.request.get("/api/v1/models/").status == 403
        page.goto("/admin/catalog/languagemodel/")
        expect(page.get_by_text("whose role does not open that page")).to_be_visible()


def test_markup_stays_text_and_pages_fit_a_phone(project, account, page):
    for split, number in {"train": 8, "validation": 8, "heldout": 24}.items():
        cases = tickets(f"{MARKUP} {split}", number)
        project.cases(split, [case | {"id": f"{MARKUP}{split}{n}"} for n, case in enumerate(cases)])
    project.provider.script = lambda seen: scripted_model(seen).replace("general", MARKUP)
    name = "<b id=planted>.md"
    project.commit({name: MARKUP})
    run = project.run("fewshot", question=MARKUP, baseline={"repo": "app", "files": [name]})
    sign_in(page, account("admin", "owner").username)
    page.set_viewport_size({"width": 375, "height": 700})

    def check(shows="planted"):
        expect(page.locator("body")).to_contain_text(shows)
        assert page.locator("#planted").count() == 0, page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, page.url
        assert len({link.bounding_box()["y"] for link in page.locator(".top nav > *").all()}) == 1
        for table in page.locator("table.log, table.stacked").all():
            assert table.evaluate("table => table.parentNode.scrollWidth") <= 375, page.url

    page.goto(f"/runs/{run.id}/review/")
    page.get_by_label("Reason").fill(MARKUP)
    press(page, "Approve")
    key = "confirm/case/0/0/baseline"
    for path in (
        "",
        "review/",
        "cases/",
        "ledger/",
        "steps/",
        "trials/",
        "report/",
        f"trial/?key={key}",
    ):
        page.goto(f"/runs/{run.id}/{path}")
        check()
    for path in (
        *(
            "/",
            "/runs/",
            "/changes/",
            "/claims/",
            "/log/",
            f"/runs/{run.id}/step/?key={key}/target",
        ),
        f"/runs/{run.id}/candidates/{run.candidate['sha256']}/",
    ):
        page.goto(path)
        check()
    page.goto("/datasets/")
    content = (project.folder / "heldout.jsonl").read_bytes()
    file = {"name": "<b id=planted>.jsonl", "mimeType": "text/plain", "buffer": content}
    page.get_by_label("File").set_input_files(file)
    press(page, "Upload and preview")
    check()
    press(page, "Split and save")
    check()
    page.goto("/runs/new/")
    check("New run")


def test_the_api_docs_load_from_this_server_alone(database, account, page, site):
    sign_in(page, account("viewer").username)
    loaded = []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto("/api/v1/docs/")
    expect(page.get_by_text("/api/v1/runs/").first).to_be_visible()
    assert all(url.startswith((site, "data:")) for url in loaded)
