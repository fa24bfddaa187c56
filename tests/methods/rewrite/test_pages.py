import pytest
from django.urls import reverse
from playwright.sync_api import expect

from labapp.extensions.rewrite.table import profile_table
from tests.methods.rewrite.world import jsonl, passages, recorded, scripted_rewriter
from tests.support.browser import sign_in
from tests.support.provider import Http

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_viewer_follows_a_profile_to_its_turns_and_passages(inns, account, page):
    inns.project.write(
        {"corpus.jsonl": jsonl(p | {"text": p["text"] + MARKUP} for p in passages())}
    )
    inns.provider.script = lambda s: f"N/A {MARKUP}" if "Is Oak" in s.last else scripted_rewriter(s)
    run = inns.run({"profiles": ["few_shot", "self_edit"]})
    sign_in(page, account("viewer").username)
    page.goto(run.get_absolute_url())
    table = page.get_by_role("region", name="Profiles on heldout turns")
    expect(table.get_by_role("row")).to_have_count(4)
    expect(table.get_by_role("row", name="few_shot")).to_contain_text(
        f"{run.confirmation['candidate']:.3f}"
    )
    with page.expect_download() as download:
        page.get_by_role("link", name="Export for fine-tuning").click()
    assert '"messages"' in download.value.path().read_text()
    page.get_by_role("link", name="All 81 turns").click()
    page.get_by_role("link", name="Fallbacks").click()
    row = page.get_by_role("row", name="Fallback: N/A").first
    expect(row).to_contain_text(f"Reply: N/A {MARKUP}")
    row.locator("summary").click()
    expect(row.get_by_role("listitem")).to_have_count(5)
    assert page.locator("main img").count() == 0
    row.get_by_role("link", name="few_shot").click()
    expect(page.get_by_role("heading", name="Top passages")).to_have_count(2)


def test_a_replay_s_pages_show_its_usage_as_history(inns, account, client):
    turns = list(recorded())
    turns[1]["GPT_rewrite"] = "N/A, sorry"
    run = inns.postprocess(turns)
    client.force_login(account("viewer"))
    assert "71 calls to recorded-model" in client.get(run.get_absolute_url()).text
    listed = client.get(reverse("rewrites", args=[run.id]), {"show": "fallbacks"}).text
    assert (listed.count("<h2>Turn"), listed.count("Reply: N/A, sorry")) == (1, 1)
    assert len(client.get(reverse("rewrites_export", args=[run.id])).text.splitlines()) == 71


def test_held_out_turns_stay_hidden_until_they_are_used(inns, account, client):
    inns.provider.script = lambda seen: Http(401)
    run = inns.run()
    client.force_login(account("viewer"))
    listed = client.get(reverse("rewrites", args=[run.id]), {"split": "heldout"})
    assert (run.status, listed.context["listing"].splits) == ("paused", ["validation"])
    assert listed.text.count("<h2>Turn") == 27


@pytest.mark.parametrize("name", ["rewrites", "rewrites_export"])
def test_the_pages_need_a_login_and_a_run_with_rewrites(project, account, client, name):
    address = reverse(name, args=[project.freeze().id])
    assert client.get(address).status_code == 302
    client.force_login(account("viewer"))
    assert client.get(address).status_code == 404


def test_the_count_the_filter_and_the_export_agree_on_what_fell_back(inns, account, client):
    turns = [each | {"Editor_rewrite": "Is it edited?"} for each in recorded()]
    for each in turns:
        if each["Turn_no"] == 2:
            each |= {"GPT_rewrite": "N/A", "Editor_rewrite": each["Question"]}
    inns.project.write({"cache.jsonl": jsonl(turns)})
    replay = {"file": "cache.jsonl", "profile": "self_edit"}
    run = inns.run({"replay": replay}, budget={"calls": 0})
    client.force_login(account("viewer"))
    filtered = {"show": "fallbacks", "split": "validation"}
    marked = client.get(reverse("rewrites", args=[run.id]), filtered).text.count("<h2>Turn")
    assert profile_table(run)["validation"][1]["fallbacks"] == marked == 9
    exported = client.get(reverse("rewrites_export", args=[run.id])).text.splitlines()
    assert ["Is it edited?" in line for line in exported] == [True] * 9
    page = client.get(run.get_absolute_url()).text
    assert "holds 9 rewrites by self_edit, of the validation turns" in page


def test_an_empty_export_is_explained_and_not_offered(inns, account, client):
    run = inns.postprocess([each | {"GPT_rewrite": "N/A"} for each in recorded()])
    client.force_login(account("viewer"))
    page = client.get(run.get_absolute_url()).text
    assert "has no rewrites to export" in page and "Export for fine-tuning" not in page
