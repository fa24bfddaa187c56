import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from labapp.datasets.answers import open_cases, save_answers, unseal
from labapp.datasets.models import find_version
from labapp.datasets.versions import read_version
from methods.core.chat import system, user
from methods.core.errors import AssayError
from tests.support.world import QUEUES, colour_of, tickets

pytestmark = pytest.mark.shared_database

SHARES = {"train": 40, "validation": 20, "heldout": 40, "seed": 0}


def upload(client, name, text, query="", **columns):
    file = SimpleUploadedFile(name, text.encode())
    address = client.post("/datasets/", {"file": file}).url
    return client.post(address + query, SHARES | columns, follow=True)


@pytest.fixture
def logged(client, account):
    client.force_login(ada := account("runner", "ada"))
    turns = ([system("The old prompt."), user(each["input"])] for each in tickets("t", 80))
    log = "\n".join(json.dumps({"model": "m", "messages": m, "response": "general"}) for m in turns)
    upload(client, "log.jsonl", log, "?sample=50", messages="messages", id="id", group="group")
    return ada, find_version("log")


def answers_in(version):
    splits = read_version(version, ()).splits
    return {split: {case.id: case.expected for case in cases} for split, cases in splits.items()}


def test_a_log_is_answered_in_the_browser_and_then_run(project, client, logged):
    _, first = logged
    assert sum(size["cases"] for size in first.sizes.values()) == 50
    with pytest.raises(AssayError, match="no expected answers"):
        project.propose(data={"dataset": "log"})
    address = f"/datasets/{first.pk}/answers/?split=heldout"
    assert "about the" not in client.get(address).text
    page = client.post(address, {"unseal": "1"}, follow=True)
    assert "Logged reply: general" in page.text
    cases = [each.case for each, _ in page.context["rows"]]
    client.post(address, {f"answer-{c.id}": QUEUES[colour_of(c.input)] for c in cases})

    second = find_version("log")
    assert (second.parent, second.members_sha256) == (first, first.members_sha256)
    assert not any(answers_in(first)["heldout"].values())
    run = project.run(data={"dataset": "log", "unanswered": "drop"})
    # Its draft may have been written with those cases in mind.
    assert (run.verdict, run.result.plain.lower > 0) == ("inconclusive", True)
    assert "opened by ada" in str(run.plan)
    assert "The old prompt" not in project.provider.requests[0].text


def test_colleagues_edits_are_merged_and_never_undone(account, logged):
    (ada, version), bob = logged, account("runner", "bob")
    one, other, *_ = answers_in(version)["train"]
    mine = save_answers(ada, version, {one: "a", other: ""})
    assert save_answers(ada, version, {one: "a"}) == mine
    both = answers_in(save_answers(bob, version, {one: "", other: "b"}))["train"]
    assert (both[one], both[other]) == ("a", "b")
    with pytest.raises(AssayError, match="meanwhile changed"):
        save_answers(bob, version, {one: "c"})


def test_held_out_cases_open_only_to_whoever_unsealed_them(client, account, logged):
    (ada, version), bob = logged, account("runner", "bob")
    held, api = next(iter(answers_in(version)["heldout"])), f"/api/v1/datasets/{version.pk}"
    unseal(bob, version)
    assert client.get(f"{api}/cases/?split=heldout").status_code == 403
    with pytest.raises(AssayError, match="no case"):
        save_answers(ada, version, {held: "a"})
    with pytest.raises(AssayError, match="runner role"):
        open_cases(account("viewer"), version, "train")
    assert client.post(f"{api}/unseal/").status_code == 204
    assert client.get(f"{api}/cases/?split=heldout").json()["results"][0]["id"] == held
    saved = client.post(f"{api}/answers/", {"answers": {held: "a"}}, "application/json").json()
    assert saved["notes"][-1] == "ada set 1 answer, 1 held out."


def test_uploading_an_earlier_file_again_says_so(client, account):
    client.force_login(account("runner"))
    old, new = ("".join(f"q{n};{n % 2}\n" for n in range(size)) for size in (20, 21))
    pages = [
        upload(client, "a.csv", t, "?header_row=0", input="1", expected="2")
        for t in (old, new, old)
    ]
    assert ["Nothing new was saved" in page.text for page in pages] == [False, False, True]
    assert f"still means the newest version, {find_version('a')}" in pages[2].text
