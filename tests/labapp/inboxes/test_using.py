import json
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection
from django.test import Client
from playwright.sync_api import expect

from labapp.accounts.users import api_token
from labapp.datasets.answers import save_answers
from labapp.datasets.exposure import exposed
from labapp.datasets.models import Exposure
from labapp.datasets.reading import Reading
from labapp.datasets.rows import Rows
from labapp.datasets.splits import Ratios
from labapp.datasets.versions import Source, add_version, read_version
from labapp.evidence.verify import differences
from labapp.inboxes.models import Inbox, find_inbox
from labapp.inboxes.versions import current_version
from labapp.lifecycle.erasing import delete_dataset, erase, remove_inbox
from labapp.lifecycle.text_search import find_holders
from labapp.web.forms.run_inputs import with_one_version
from methods.core.errors import AssayError
from tests.support.browser import sign_in
from tests.support.traffic import send_traffic
from tests.support.world import tickets


def test_a_run_takes_the_split_made_on_arrival_and_outlives_the_inbox(project, sender):
    app = sender()
    app.post(tickets("t", 100))
    run = project.run(data={"dataset": "traffic"})
    splits = read_version(run.dataset, ()).splits
    placed = {case.id: split for split, cases in splits.items() for case in cases}
    assert placed == {str(row): row.session.split for row in app.held} and len(placed) == 100
    assert run.verdict == "keep"
    remove_inbox(app.inbox, None)
    assert differences(run) == []


def test_its_name_means_what_it_holds_now_with_the_answers_typed(sender, account):
    app = sender()
    app.post([{"input": each["input"]} for each in tickets("t", 10)])
    first = current_version("traffic")
    case = read_version(first, ()).splits["train"][0]
    answered = save_answers(account("runner"), first, {case.id: "typed"})
    assert current_version("traffic") == answered
    app.post(tickets("u", 1))
    grown = read_version(current_version("traffic"), ()).splits
    assert sum(map(len, grown.values())) == 11 and current_version(str(first)) == first
    assert [each.id for each in grown["train"] if each.expected == "typed"] == [case.id]
    add_version("traffic", Source("a.csv", b"input\nHello", Reading()), Ratios(heldout=1), None)
    with pytest.raises(AssayError, match="a file was saved under its name"):
        current_version("traffic")


def test_the_form_starts_the_run_on_the_cases_of_its_plan(project, sender):
    sender().post(tickets("t", 3))
    planned = with_one_version({"data": {"dataset": "traffic"}}, None)
    assert planned == {"data": {"dataset": str(current_version("traffic"))}}


def test_no_page_route_or_command_shows_a_sealed_row(sender, account, client, capsys):
    app = sender()
    app.post(tickets("t", 20))
    client.force_login(account("admin"))
    call_command("inbox", "show", "traffic", "--json")
    paths = ("/datasets/inboxes/traffic/", "/api/v1/inboxes/traffic/rows/")
    for shown in (capsys.readouterr().out, *(client.get(path).text for path in paths)):
        assert {row.session.split for row in app.held if row.cells["input"] in shown} == {"train"}
    for split, cases in read_version(current_version("traffic"), ()).splits.items():
        rows = Rows(cases)
        assert set(rows.among(exposed(Exposure.READ, rows.every_key))) == {split == "train"}


def test_who_may_do_what(sender, account):
    names = {"viewer": "viewer", "teammate": "runner", "owner": "runner", "admin": "admin"}
    users = {name: account(role, name) for name, role in names.items()}
    sender(owner=users["owner"]).post(tickets("t", 2))
    api, page = "/api/v1/inboxes/traffic/", "/datasets/inboxes/traffic/"
    for least, verb, path, body in [
        ("viewer", "get", api, {}),
        ("viewer", "get", page, {}),
        ("teammate", "get", "/datasets/new-inbox/", {}),
        ("teammate", "post", f"{api}version/", {}),
        ("teammate", "post", page, {"version": 1}),
        ("owner", "patch", api, {"paused": True}),
        ("owner", "post", f"{api}token/", {}),
        ("owner", "post", page, {"token": 1}),
        ("owner", "post", page, {"paused": "no"}),
        ("admin", "get", f"{page}remove/", {}),
        ("admin", "delete", api, {}),
    ]:
        for name, user in users.items():
            (client := Client()).force_login(user)
            kind = {"content_type": "application/json"} if verb == "patch" else {}
            status = getattr(client, verb)(path, body, **kind).status_code
            is_allowed = list(names).index(name) >= list(names).index(least)
            assert status < 400 if is_allowed else status == 403, (name, verb, path)
    assert not Inbox.objects.exists()


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": "new", "size": 5}, 201),
        ({"name": "traffic"}, 409),
        ({"name": "a/b"}, 400),
        ({"name": "new", "size": 0}, 400),
        ({"name": "new", "sealed_share": "NaN"}, 400),
        ({"name": "new", "sise": 5}, 400),
    ],
)
def test_adding_one_by_the_api(sender, account, body, status):
    sender()
    client = Client(headers={"Authorization": f"Token {api_token(account('runner'))}"})
    made = client.post("/api/v1/inboxes/", body, "application/json")
    assert made.status_code == status
    if status == 201:
        headers = {"Authorization": f"Bearer {made.json()['token']}"}
        Client().post(made.json()["address"], tickets("t", 9), "application/json", headers=headers)
        shown = client.get("/api/v1/inboxes/new/").json()
        assert (shown["counts"]["rows"], shown["mask"], "token" in shown) == (5, True, False)


def test_the_command(database, capsys):
    def assay(*arguments):
        call_command("inbox", *arguments)
        return capsys.readouterr().out.strip()

    def send(token):
        headers = {"Authorization": f"Bearer {token}"}
        body = tickets("t", 9)
        return Client().post("/api/inbox/a", body, "application/json", headers=headers).status_code

    old = assay("add", "a", "--no-mask", "--sealed-share", "0.5")
    new = assay("token", "a")
    assert (send(old), send(new)) == (401, 200)
    assert "paused" in assay("pause", "a") and send(new) == 409
    assert "paused" not in assay("resume", "a") and send(new) == 200
    assay("edit", "a", "--size", "4")
    assert assay("list") == "a: 4 of 4 rows, up to 1,000 an hour, 50% sealed, not masked"
    assert json.loads(assay("show", "a", "--json"))["counts"]["expired"] == 5
    assert assay("save", "a").startswith("a@")
    assert "keeps 1 version" in assay("remove", "a") and send(new) == 401


def test_a_text_is_found_and_erased(sender):
    app, name = sender(), "Zebulon Quist"
    app.post([{"input": f"I am {name}", "session": 1}, {"input": "More", "session": 1}])
    app.post(tickets("t", 3))
    current_version("traffic")
    version, session = find_holders(name)
    assert (version.kind, session.remedy) == ("data set", f"assay erase {session.name}")
    erase([session.name], None)
    delete_dataset("traffic", None)
    assert find_holders(name) == [] and len(app.held) == find_inbox("traffic").rows == 3
    if connection.vendor == "sqlite":
        file = Path(connection.settings_dict["NAME"])
        assert not any(name.encode() in f.read_bytes() for f in file.parent.glob(f"{file.name}*"))


def test_in_the_browser(project, account, page):
    account("runner")
    sign_in(page, "runner")
    page.goto("/datasets/")
    page.get_by_role("link", name="New inbox").click()
    page.get_by_label("Name").fill("tickets")
    page.get_by_role("button", name="Add the inbox").click()
    address, token = (page.locator(each).inner_text() for each in ("#address", "#token"))
    send_traffic(address, token, [*tickets("t", 40), {"input": "<b>ana@example.org</b>"}])
    page.reload()
    assert token not in page.content()
    expect(page.locator("#count-arrived")).to_have_text("41")
    expect(page.locator("#count-masked")).to_have_text("1")
    page.get_by_label("Size").fill("500")
    Inbox.objects.update(rows_per_hour=77)  # A colleague, meanwhile.
    page.get_by_role("button", name="Save the settings").click()
    expect(page.get_by_text("77 rows an hour and 500 in all")).to_be_visible()
    page.get_by_role("link", name="New run").last.click()
    expect(page.get_by_label("Cases", exact=True)).to_have_value("tickets")
