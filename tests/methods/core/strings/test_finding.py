"""From a repository's likely prompts to an applied string, by command, by form and by API."""

import re

import pytest
import yaml
from django.core.management import call_command
from playwright.sync_api import expect
from rest_framework.test import APIClient

from labapp.accounts.users import api_token
from labapp.catalog.git import Git
from labapp.catalog.prompts import likely_prompts
from labapp.protocols.schema import parse_protocol
from labapp.runs.models import Run
from labapp.web.forms.new_run import NewRunForm
from tests.labapp.web.test_api import upload
from tests.methods.core.strings.test_applying import SOURCES
from tests.support.browser import sign_in
from tests.support.project import PROMPT_FILE
from tests.support.world import spelled, tickets

OTHERS = {
    "chat.py": 'def ask(q):\n    messages = [{"role": "system", "content": "Be brief and kind."},\n'
    '        {"role": "user", "content": q}]\n\n'
    'P = "You are a poet."\nERROR = "It went all wrong."\n',
    "broken.py": 'prompt = "One two three" +',
    "computed.py": "prompt = load(path)",
    "page.j2": "<h1>The system is down</h1>",
    "ui.tsx": 'const PromptBox = () => <a b={cn("flex items-center gap-1 px-2")} />',
    "results/run.json": '{"prompt": "You are a recorded answer."}',
    "shown.py": 'prompt = input("Write your prompt here please")',
    "skills/pdf/SKILL.md": "---\nname: pdf\ndescription: For PDFs.\n---\nRead it.",
    "agent.ts": 'const { text } = await generateText({ system: "Answer in one line." })',
    "tests/fake.py": 'prompt = "Only for a test."',
}


@pytest.fixture
def app(project):
    files = {entry.partition("#")[0]: source for entry, source in SOURCES.items()}
    files["prompts/route.j2"] = files.pop("route.j2")
    project.commit(files | OTHERS)
    return project


def test_prompts_are_listed_and_other_strings_are_not(app):
    found = {each.address: each.variables for each in likely_prompts(Git(app.repo))}
    assert found == {
        PROMPT_FILE: [],
        "prompts/route.j2": ["ticket"],
        "route.py#route.prompt": ["ticket"],
        "route.ts#route.prompt": ["ticket"],
        "crew.yaml#/router/goal": [],
        "chat.py#ask.messages": ["q"],
        "chat.py#P": [],
        "skills/pdf/SKILL.md": [],
        "agent.ts#generateText.system": [],
    }


def test_init_lists_them_and_writes_a_protocol_that_validates(app, capsys):
    call_command("init", str(app.repo))
    number = re.search(r"(\d+)  route.ts#route.prompt", capsys.readouterr().out)[1]
    assert not app.git("status", "--porcelain")
    call_command("init", str(app.repo), "--prompt", number)
    assert (app.repo / "cases.csv").read_text() == "ticket,expected\n"
    with (app.repo / "cases.csv").open("a") as table:
        table.writelines(f"{row['input']},{row['expected']}\n" for row in tickets("t", 40))
    app.model("small")
    call_command("validate", str(app.repo / "protocol.yaml"))
    assert "16 heldout" in capsys.readouterr().out


def test_init_asks_for_the_input_rather_than_guess(tmp_path, capsys):
    (tmp_path / "a.py").write_text('P = f"Today is {date.today()}. Write on {topic} for {shop}."')
    init = ["init", str(tmp_path), "--prompt", "a.py#P"]
    with pytest.raises(SystemExit):
        call_command(*init)
    assert "date_today, shop, topic?" in capsys.readouterr().err
    assert not (tmp_path / "protocol.yaml").exists()
    call_command(*init, "--input", "topic", "--value", "shop=Acme")
    assert (tmp_path / "cases.csv").read_text() == "topic,date_today,expected\n"
    protocol = parse_protocol((tmp_path / "protocol.yaml").read_text())
    assert (protocol.baseline.values, protocol.data.columns.input) == ({"shop": "Acme"}, "topic")


def test_a_long_list_is_searched_and_paged(project, client, account, capsys):
    client.force_login(account("reviewer"))
    project.commit(
        {"many.py": "".join(f'P{n} = "You are poet {spelled(n)}."\n' for n in range(40))}
    )
    call_command("init", str(project.repo), "--page", "2")
    assert len(re.findall(r"(?m)^ *\d+  ", capsys.readouterr().out)) == 11
    route = "/api/v1/repositories/app/prompts/"
    assert [each["address"] for each in client.get(route, {"q": "p39 POET"}).json()] == [
        "many.py#P39"
    ]
    form = NewRunForm({"repo": "app", "search": "p39", "found": ["many.py#P3"]}, submitted=False)
    assert {value for value, _ in form.fields["found"].choices} == {"many.py#P3", "many.py#P39"}


def test_the_api_lists_them_and_runs_what_the_form_writes(app, account):
    client = APIClient(headers={"Authorization": f"Token {api_token(account('reviewer'))}"})
    client.default_format = "json"
    entry = "route.py#route.prompt"
    assert entry in [e["address"] for e in client.get("/api/v1/repositories/app/prompts/").json()]
    rows = [{"ticket": row["input"], "expected": row["expected"]} for row in tickets("t", 40)]
    given = {"question": "Better?", "method": "ace", "target": "scripted", "found": [entry]}
    how = {
        "split": {"train": 0.4, "validation": 0.2, "heldout": 0.4},
        "columns": {"input": "ticket"},
    }
    dataset = client.post(f"/api/v1/uploads/{upload(client, rows)}/split/", how).json()
    given |= {"dataset": dataset["reference"], "request-temperature": "0.5", "repo": "app"}
    form = NewRunForm(given, submitted=True)
    assert form.is_valid(), form.errors
    started = client.post("/api/v1/runs/", {"protocol": yaml.safe_load(form.protocol())})
    assert started.status_code == 201, started.json()
    run = app.resume(Run.objects.get())
    assert 0.5 in {seen.body.get("temperature") for seen in app.provider.requests}
    for verb in ("approve", "apply"):
        done = client.post(f"/api/v1/changes/{run.id}/{verb}/", {"reason": "Good."})
        assert done.status_code == 200, done.json()
    assert app.git("show", "--name-only", "--format=").split() == ["route.py"]
    client.post(f"/api/v1/changes/{run.id}/rollback/")
    assert (app.repo / "route.py").read_text() == SOURCES[entry]


def test_the_form_takes_tools_and_the_models_name(app):
    def baseline(**given):
        form = NewRunForm({"repo": "app", "target": "scripted", "dataset": "any"} | given)
        return form.is_valid() and form.is_complete() and parse_protocol(form.protocol()).baseline

    assert not baseline()
    named = baseline(**{"tools": "t.json", "baseline-model": "a.py#MODEL"})
    assert (named.prompts, named.tools, named.model) == ((), "t.json", "a.py#MODEL")
    pasted = baseline(repo="", text="Hi", tools_text="[]")
    assert (pasted.prompts, pasted.text[pasted.tools]) == (("prompt.md",), "[]")


def test_a_prompt_is_searched_for_and_its_request_shown_in_the_browser(project, account, page):
    poets = "".join(f'P{n} = "You are <b>poet</b> {spelled(n)}."\n' for n in range(40))
    project.commit({"many.py": poets})
    client = APIClient(headers={"Authorization": f"Token {api_token(user := account('reviewer'))}"})
    how = {"split": {"train": 0.4, "validation": 0.2, "heldout": 0.4}}
    client.post(f"/api/v1/uploads/{upload(client, tickets('t', 40))}/split/", how, format="json")
    sign_in(page, user.username)
    page.goto("/runs/new/")
    page.get_by_label("Search the prompts").fill("p39")
    expect(page.get_by_label("many.py#P")).to_have_count(1)
    page.get_by_label("many.py#P39").check()
    page.get_by_label("Cases", exact=True).select_option(index=1)
    page.get_by_role("button", name="Show the plan").click()
    expect(page.get_by_text(f"You are <b>poet</b> {spelled(39)}.")).to_be_visible()
