"""Pages say nothing false, and offer nothing that must fail."""

import html
import re
import socket

import yaml

from labapp.approvals.actions import act_on
from labapp.base.links import LAST_SERVED, link_to, remember_address
from labapp.catalog.models import LanguageModel, Repository
from labapp.console.terminal import describe_run
from labapp.evidence.reports import markdown_report
from labapp.lifecycle.controls import cancel, pause
from labapp.lifecycle.history import history_of, measurements_of
from labapp.runs.models import Run
from methods.core.framework.heats import Cost, Heat
from methods.race.method import Standings
from tests.support.project import PROMPT_FILE
from tests.support.provider import Http
from tests.support.world import PROMPT, RULES, scripted_model, tickets


def test_the_model_form_refuses_a_taken_name_and_what_json_lacks(project, account, client):
    client.force_login(account("admin"))
    address = "/admin/catalog/languagemodel/add/"
    form = client.get(address).context["adminform"].form
    usual = {each.name: each.value() for each in form if each.value() is not None}
    usual |= {"base_url": project.provider.url, "model": "m", "name": "other"}
    usual |= {"fingerprints-TOTAL_FORMS": 0, "fingerprints-INITIAL_FORMS": 0}
    for field, value in [
        ("name", "scripted"),
        ("extra_body", '{"a": NaN}'),
        ("extra_body", '{"a": [1e999]}'),
        ("extra_body", '{"a": "\\ud800"}'),
        ("long_prompt_prices", '{"above": 9, "input_price": NaN, "output_price": 1}'),
    ]:
        refused = client.post(address, usual | {field: value})
        assert list(refused.context["adminform"].form.errors) == [field]
    assert client.post(address, usual).status_code == 302 and LanguageModel.objects.count() == 2


def forbidden_links(client, *pages):
    found = (re.findall(r'<a [^>]*href="(/[^"#]*)', client.get(page).text) for page in pages)
    links = {html.unescape(link) for each in found for link in each}
    answers = {link: client.get(link) for link in links if not link.endswith("/export/")}
    return [
        link
        for link, answer in answers.items()
        if answer.status_code == 403 or "login" in answer.get("Location", "")
    ]


def test_no_button_is_offered_that_must_fail(project, account, client):
    client.force_login(viewer := account("viewer"))
    assert forbidden_links(client, "/") == []
    change, reviewer = project.run().change, account("reviewer")
    client.force_login(reviewer)
    Repository.objects.all().delete()
    page = change.get_absolute_url()
    assert ">Approve<" not in client.get(page).text
    Repository.objects.create(name="app", path=str(project.repo))
    assert ">Approve<" in client.get(page).text
    act_on(change, "approve", reviewer, "Sound.")
    assert ">Apply<" in client.get(page).text
    project.write({PROMPT_FILE: f"{PROMPT}Smile.\n"}, project.repo)
    dirty = client.get(page).text
    assert ">Apply<" not in dirty and "uncommitted changes" in dirty
    assert ">Apply to a new branch<" in dirty
    project.commit({PROMPT_FILE: f"{PROMPT}Smile.\n"})
    stale = client.get(page).text
    assert ">Apply<" not in stale and "Test it again" in stale
    client.force_login(viewer)
    assert forbidden_links(client, page, f"/runs/{change.id}/") == []


def test_a_run_is_not_offered_what_it_would_refuse(project, account, client):
    client.force_login(account("runner"))
    project.cases("heldout", tickets("heldout", 12))
    page = project.run(decision={"minimum_effect": 0.75}).get_absolute_url()
    assert ">Add cases<" in client.get(page).text
    project.model("scripted", temperature=0.7)
    changed = client.get(page).text
    assert ">Add cases<" not in changed and changed.count("no longer stand for today") == 1
    from_a_folder = project.freeze("measure", baseline={"dir": "draft", "files": [PROMPT_FILE]})
    assert ">Repeat it<" not in client.get(from_a_folder.get_absolute_url()).text


def test_the_history_names_each_approver_and_plots_no_old_revision(project, account, client):
    change, first = project.run().change, project.head
    for name, actions in [("ann", ("approve", "apply", "rollback")), ("bo", ("approve", "apply"))]:
        reviewer = account("reviewer", name)
        for action in actions:
            act_on(change, action, reviewer, "Sound.")
    old = {"repo": "app", "files": [PROMPT_FILE], "ref": first}
    today = project.run("measure")
    project.run("measure", baseline=old, question="How was it?", budget={"calls": 60})
    history = history_of(Repository.objects.get(), PROMPT_FILE)
    again, _, applied, _ = history.versions
    assert [each.approval.reviewer.username for each in (applied, again)] == ["ann", "bo"]
    assert [point.run for each in measurements_of(history) for point in each.points] == [today]

    client.force_login(reviewer)
    project.model("newer", input_price=0.5)
    page = f"/prompts/{today.repository_id}/?path={PROMPT_FILE}"
    plan = client.post(page, {"model": "newer"}).context
    drafted = client.get(f"/workbench/?run={history.runs[0].id}&afresh").context["form"]
    for protocol in map(yaml.safe_load, (plan["source"], drafted["protocol"].value())):
        assert PROMPT_FILE in protocol["question"] and "ref" not in protocol["baseline"]
        assert protocol["budget"]["calls"] >= 80
    assert "<textarea" in client.post(page, {"model": "gone"}).text, "a refusal can be mended"

    project.commit({PROMPT_FILE: f"{PROMPT}{RULES}Smile.\n"})
    assert "measured an earlier version" in client.get(page).text
    freeze = {"protocol": plan["source"], "start": "key"}
    anew = client.post("/runs/new/yaml/", freeze | {"basis": plan["basis"]})
    assert "nothing was started" in anew.text and Run.objects.count() == 3
    client.post("/runs/new/yaml/", freeze | {"basis": anew.context["basis"]})
    assert Run.objects.count() == 4


def test_a_cancelled_confirmation_says_that_it_spent_a_look(project, account, client):
    run = project.freeze()

    def pausing(seen):
        return Http(401) if len(project.provider.requests) > 20 else scripted_model(seen)

    project.provider.script = pausing
    cancel(project.resume(run))
    cancel(unbegun := project.freeze())
    client.force_login(account("viewer"))
    assert "counts as look 1" in client.get(run.get_absolute_url()).text
    assert "counts as look" not in client.get(unbegun.get_absolute_url()).text
    assert 'data-every="3"' in client.get("/workers/").text, "so it says when it loses touch"


def test_links_lead_to_the_port_that_is_served(settings, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        remember_address(listener)
        assert link_to("/runs/") == f"http://127.0.0.1:{listener.getsockname()[1]}/runs/"
    settings.PUBLIC_URL = "https://assay.example/"
    monkeypatch.setenv("ASSAY_URL", settings.PUBLIC_URL)
    assert link_to("/runs/") == "https://assay.example/runs/"
    (settings.HOME / LAST_SERVED).unlink()


def test_the_heat_under_way_can_lead_a_paused_race(project, account, client):
    client.force_login(account("viewer"))
    pause(run := project.freeze("race", options={"methods": ["ace", "fewshot"]}))
    heat = Heat(method="ace", ending="finished", candidate="", score=0.6, spent=Cost(), marks=[])
    standings = Standings(baseline=0.5, heats=[heat], winner=None, to_come=["fewshot"])
    Run.objects.update(metrics={"race": standings.model_dump()})
    for score, said, lane in [
        (0.6, "ace 60.0% (leading), fewshot not finished.", 0),
        (0.9, "ace 60.0%, fewshot 90.0% so far (leading).", 1),
    ]:
        run.candidates.create(sha256=f"{score * 10:.0f}", position=0, score=score)
        run = Run.objects.get()
        assert said in describe_run(run) and said in markdown_report(run)
        lanes = client.get(run.get_absolute_url()).text.split("<figure>")[1:]
        assert [n for n, each in enumerate(lanes) if "Leading" in each] == [lane]


def test_roll_back_is_offered_only_while_it_can_succeed(project, account, client):
    change = project.run().change
    client.force_login(reviewer := account("reviewer"))
    act_on(change, "approve", reviewer, "Sound.")
    act_on(change, "apply", reviewer)
    page, tested = change.get_absolute_url(), PROMPT + RULES
    assert ">Roll back<" in client.get(page).text
    project.commit({PROMPT_FILE: f"{tested}Smile.\n"})
    edited = client.get(page).text
    assert ">Roll back<" not in edited and "has changed in the repository since" in edited
    project.commit({PROMPT_FILE: tested})
    assert ">Roll back<" in client.get(page).text
    undone = client.post(f"/changes/{change.id}/rollback/", follow=True).text
    assert "is rolled back" in undone and "Undo it there" not in undone
