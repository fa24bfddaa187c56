import csv
import io
import json
import re

import pytest
from playwright.sync_api import expect

from labapp.evidence.manifest import seal_evidence
from labapp.evidence.reports import markdown_report
from labapp.evidence.requirements import why_unproven
from labapp.evidence.run_object import run_object
from labapp.evidence.verify import verify
from labapp.labels.labelling import Standing, give_labels, next_pair, open_pairs, read_sheet
from labapp.labels.marking import own_words
from labapp.lifecycle.controls import pause
from labapp.runs.models import find_run
from methods.core.errors import AssayError
from tests.labapp.engine.scripts import NEW, OLD, SIDES
from tests.methods.core.scoring.judges.scripts import SPECIFIC, honest, rating
from tests.support.browser import sign_in
from tests.support.project import assay
from tests.support.provider import Say

BETTER, WORSE = "Ask billing, who can refund it.", "Ask the general desk."


def one_in(every):
    def script(seen):
        number = int(re.search(r"\d+", seen.last)[0])
        return BETTER if "with care" in seen.system and number % every == 0 else WORSE

    return script


def waiting(project, cases=60, script=None, **changes):
    project.provider.script = script or one_in(4)
    project.cases("heldout", [{"input": f"=Request {n}"} for n in range(cases)])
    return project.run(**SIDES, data={"heldout": "heldout.jsonl"}, **{"scorer": "human"} | changes)


def side_of(pair, text=BETTER):
    return "left" if pair.left == text else "right"


def label_all(run, user, text=BETTER):
    give_labels(run, user, {pair.name: side_of(pair, text) for pair in open_pairs(run)})


def test_a_spreadsheet_of_the_differing_pairs_gives_a_verdict(project, account, tmp_path):
    run, sheet = waiting(project), tmp_path / "pairs.csv"
    assert (run.status, run.verdict) == ("paused", "") and "15 of the 15 pairs" in run.reason
    assert run_object(run)["waiting"]["brief"] == "Waiting for 15 labels"
    account("runner")
    assert assay("labels", run.id, "--export", sheet).returncode == 0
    rows = list(csv.DictReader(io.StringIO(sheet.read_text("utf-8-sig"))))
    assert len(rows) == 15 and all(row["input"].startswith("'=") for row in rows)
    chosen = [f"{'Left ' if row['left'] == BETTER else 'RIGHT'};{row['pair']}" for row in rows]
    sheet.write_text("\r\n".join(["Choice;Pair", *chosen[:0:-1], f";{rows[0]['pair']}"]))
    assert (
        "missing on 1 of 15"
        in assay("labels", run.id, "--import", sheet, "--user", "runner").stdout
    )
    assert "1 of the 15" in project.resume(run).reason
    sheet.write_text(f"choice;pair\n{chosen[0]}")
    assay("labels", run.id, "--import", sheet, "--user", "runner")

    shown = json.loads(assay("resume", run.id, "--json").stdout)
    result = shown["confirmation"]
    assert (shown["verdict"], result["difference"], result["cases"]) == ("keep", 0.25, 60)
    assert (result["baseline"], result["candidate"], result["look"]) == (None, None, 1)
    assert len(project.provider.requests) == 120
    run = find_run(run.id)
    assert "from runner (15)" in markdown_report(run) and why_unproven(run) is None
    assert verify(run).recomputed_scores == 120


def test_nothing_shows_the_sides_until_the_verdict(project, account, client):
    run, user = waiting(project, 160, one_in(16), decision={"stop_early": True}), account("admin")
    client.force_login(user)
    while not run.trials.exists():
        label_all(run, user)
        run = project.resume(run)
    assert run.status == "paused"
    assert "batch of pairs. The labels so far" in client.get(run.get_absolute_url()).text
    step, trial = run.steps.filter(kind="call").first(), run.trials.first()
    for path in ("step/?key=" + step.key, "trial/?key=" + trial.key):
        assert client.get(f"/runs/{run.id}/{path}").status_code == 404
    pages = ["", "cases/", "steps/", "report/", "cases.csv", "report.json", "report.md"]
    pages = [f"/runs/{run.id}/{page}" for page in pages]
    for path in [*pages, *(f"/api/v1/runs/{run.id}/{end}" for end in ("", "cases/", "steps/"))]:
        assert WORSE not in (text := client.get(path).text) and "/candidate/target" not in text
    pair = client.get(f"/api/v1/runs/{run.id}/pairs/").json()["results"][0]
    assert pair.keys() == {"pair", "input", "left", "right"}


def test_people_share_the_work_and_their_disagreement_counts(project, account, client):
    run, one, other = waiting(project, 120, one_in(3)), account("runner"), account("reviewer")
    assert {side_of(pair) for pair in open_pairs(run)} == {"left", "right"}
    label_all(run, one)
    assert next_pair(run, other, False) is None
    client.force_login(other)
    for text in [WORSE] * 3 + [BETTER]:
        pair = next_pair(run, other, True)
        choices = {"choices": {pair.name: side_of(pair, text)}}
        said = client.post(f"/api/v1/runs/{run.id}/labels/", choices, "application/json").json()
    assert said == {"pairs": 40, "left": 0, "agreement": 0.25}
    run = project.resume(run)
    assert run.result.difference == pytest.approx(37 / 120)
    assert "agreed 25% of the time on 4" in client.get(f"/runs/{run.id}/").text
    with pytest.raises(AssayError, match="waits for no labels"):
        give_labels(run, other, {pair.name: "tie"})

    step = run.steps.get(kind="labels")
    step.result[-1]["prefers"] = "baseline"
    step.save()
    seal_evidence(run)
    with pytest.raises(AssayError, match="the preference of"):
        verify(run)


def test_a_labeller_skips_withdraws_and_cuts_no_colleague_off(project, account, client):
    run, one, other = waiting(project, 20), account("runner"), account("reviewer")
    client.force_login(one)
    page, first = f"/runs/{run.id}/labels/", next_pair(run, one, False)
    shown = client.post(page, {"pair": first.name, "skip": 1}, follow=True).context["pair"]
    assert "batch" not in client.get(page, follow=True).text
    for _ in range(4):
        assert shown != first
        shown = client.post(page, {"pair": shown.name, "choice": "tie"}, follow=True).context[
            "pair"
        ]
    assert shown == first
    label_all(run, one)
    client.post(page, {"pair": first.name, "withdraw": 1})
    assert Standing.of(run).left == 1

    give_labels(run, other, {first.name: "tie"})
    assert "would cut them off" in client.post(page, {"finish": 1}, follow=True).text
    api = f"/api/v1/runs/{run.id}/resume/"
    assert client.post(api).status_code == 409
    assert "reviewer, runner gave a label" in assay("resume", run.id).stderr
    assert find_run(run.id).status == "paused"
    client.post(page, {"finish": "anyway"})
    assert find_run(run.id).status == "queued"
    pause(run)
    assert client.post(f"{api}?anyway=true").json()["status"] == "queued"
    pause(run)
    assert assay("resume", run.id, "--anyway").returncode == 0
    assert find_run(run.id).status == "finished"


def test_only_the_words_that_one_reply_lacks_are_highlighted():
    sides = own_words("Today we refund it at the desk.", "At last we refund it at the desk Today.")
    assert [[word for word, own in side if own] for side in sides] == [[], ["At", "last"]]


def test_the_worse_side_is_discarded_and_a_cut_reply_loses_unseen(project, account):
    def script(seen):
        cut = "with care" in seen.system and seen.last.endswith("1")
        return Say(BETTER, "length") if cut else one_in(4)(seen)

    project.model("scripted", max_output_tokens=500)
    run = waiting(project, script=script)
    assert Standing.of(run).pairs == 15
    label_all(run, account("runner"), WORSE)
    run = project.resume(run)
    assert (run.verdict, run.result.broken) == ("discard", 21)
    verify(run)


def test_the_same_replies_need_no_person(project):
    run = waiting(project, script=lambda seen: WORSE)
    assert (run.verdict, run.result.difference) == ("inconclusive", 0)


@pytest.mark.parametrize(
    ("sheet", "said"),
    [
        ("pair,choice\np1,lft", "row 2: 'lft' is not left, right or tie"),
        ("pair,choice\np1,left\np1,tie", "row 3: an earlier row chose otherwise"),
        ("pair,choice\np1,", "has no choices"),
        ("left,right,choice\na,b,left", "pair"),
    ],
)
def test_a_sheet_that_cannot_be_read_says_why(sheet, said):
    with pytest.raises(AssayError, match=said):
        read_sheet("pairs.csv", sheet.encode())


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "utf-16"])
def test_a_sheet_is_read_whatever_encoding_its_other_columns_have(encoding):
    sheet = "pair,input,choice\np1,Café fermé,left".encode(encoding)
    assert read_sheet("pairs.csv", sheet) == {"p1": "left"}


def test_a_sheet_of_another_run_records_nothing(project, account):
    run = waiting(project)
    with pytest.raises(AssayError, match="No pair 'p0' waits"):
        give_labels(run, account("runner"), {open_pairs(run)[0].name: "tie", "p0": "left"})
    assert Standing.of(run).left == 15


@pytest.mark.parametrize(
    ("method", "changes", "said"),
    [
        ("ace", {}, "nothing to search by"),
        ("compare", {"guardrails": [{"check": "score", "floor": 0.5}]}, "no guardrail but"),
    ],
)
def test_what_needs_scores_is_refused(project, method, changes, said):
    with pytest.raises(AssayError, match=said):
        project.propose(method, scorer="human", **changes)


def test_labels_certify_a_judge_that_agrees_with_them_and_no_other(project, account):
    labelled = waiting(project, 40)
    label_all(labelled, account("runner"))
    rubric = {"name": "rubric", "criteria": [SPECIFIC], "calibration": f"labels:{labelled.id}"}
    with pytest.raises(AssayError, match="not a finished run with labels"):
        project.propose(scorer=rubric)
    project.resume(labelled)
    with pytest.raises(AssayError, match="cannot show that the judge enforces 'specific'"):
        project.propose(scorer=rubric, guardrails=[{"check": "specific", "floor": 0.5}])

    def calibrated(judge):
        project.provider.script = judge
        run = project.run(scorer=rubric, stop_after="calibration")
        verify(run)
        return run.measurements.certificate

    agreeing, lenient = calibrated(honest), calibrated(lambda seen: rating(seen, 1))
    assert agreeing.passed and "agreed with people on 10 of 10 pairs" in agreeing.summary
    assert not lenient.passed and "agrees with people in only 0 of 10" in lenient.summary


@pytest.mark.served
def test_logs_become_a_verdict_in_the_browser(project, account, page):
    def request(number):
        turns = [("system", OLD), ("user", f"Request {number}")]
        return {"model": "m", "messages": [{"role": r, "content": c} for r, c in turns]}

    def press(name):
        page.get_by_role("button", name=name).click()

    project.provider.script = one_in(10)
    project.cases("logs", map(request, range(400)))
    account("runner")
    sign_in(page, "runner")
    page.goto("/datasets/")
    page.get_by_label("File").set_input_files(project.folder / "logs.jsonl")
    press("Upload and preview")
    for split, share in {"train": "0", "validation": "0", "heldout": "100"}.items():
        page.locator(f"[name={split}]").fill(share)
    press("Split and save")

    page.goto("/workbench/")
    page.get_by_label("Scorer").select_option("human")
    page.get_by_label("Or paste").fill(OLD)
    press("Open the prompt")
    page.set_default_timeout(15000)
    page.get_by_label("prompt.md").fill(NEW)
    press("Freeze and run")
    page.get_by_role("link", name="Label them").click()
    page.wait_for_url("**/labels/**")  # Until it has loaded, nothing listens for keys.

    page.keyboard.press("t")
    expect(page.get_by_text("1 of 40 labelled")).to_be_visible()
    page.keyboard.press("u")
    expect(page.get_by_role("button", name="A tie")).to_have_attribute("aria-pressed", "true")
    for _ in range(40):
        better = "ArrowLeft" if page.locator("#left").inner_text() == BETTER else "ArrowRight"
        with page.expect_navigation():
            page.keyboard.press(better)
    press("Get the verdict")
    expect(page.locator("#verdict")).to_contain_text("+10.0 points on 400 held-out cases")
    page.get_by_role("link", name="Report", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export the evidence").click()
    download.value.save_as(export := project.folder / "evidence.zip")
    assert "800 held-out scores were recomputed" in assay("verify", export).stdout
