"""Held-out rows that someone has read, trained on or edited prove less afterwards."""

import pytest

import assay as package
from labapp.datasets.answers import unseal
from labapp.datasets.models import Exposure
from labapp.datasets.reading import Reading
from labapp.datasets.splits import Ratios
from labapp.datasets.versions import Source, add_version
from labapp.evidence.verify import verify
from labapp.lifecycle.erasing import delete_and_purge, delete_dataset
from tests.labapp.engine.scripts import codes
from tests.support.project import PROMPT_FILE, assay
from tests.support.world import PROMPT, RULES, tickets

LATER = {"text": {PROMPT_FILE: PROMPT + RULES + "Be sure.\n"}}


def counting(project, **changes):
    return project.propose(**{"candidate": LATER} | changes).plan.power.cases_that_count


def test_lists_open_nothing_and_a_case_opens_only_itself(project, client, account):
    run = project.run()
    client.force_login(account("viewer"))
    pages = ("", "cases/", "review/", "report/", "steps/", "trials/", "report.md", "report.json")
    lists = [f"/runs/{run}/{page}" for page in pages] + [f"/api/v1/runs/{run}/cases/?text=false"]
    assert not any("about the" in client.get(address).text for address in lists)
    assert "in the slice billing" in client.get(lists[1]).text and counting(project) == 40

    client.get(f"/runs/{run}/trial/?key=confirm/case/0/0/candidate")
    client.get(f"/runs/{run}/step/?key=confirm/case/1/0/baseline/target")
    client.get(f"/api/v1/runs/{run}/step/?key=confirm/case/2/0/baseline/target")
    client.get(f"/api/v1/runs/{run}/steps/?under=confirm/case/4/")
    shown = client.post(f"/runs/{run}/cases/open/", {"position": 5, "next": lists[1]}, follow=True)
    assert shown.text.count("about the") == 5
    assert "They were opened by viewer" in str(project.propose(candidate=LATER).plan.warnings)

    later = project.run(candidate=LATER)
    result = later.result
    assert (result.opened, result.difference, result.plain.difference) == (5, 25 / 40, 30 / 40)
    assert (later.verdict, codes(later)) == ("keep", ["rows_opened"]) and verify(later)


@pytest.mark.parametrize("way", ["cases.csv", "export/", "api", "command", "python"])
def test_all_the_rows_of_a_run_are_set_aside_once_they_are_all_read(project, client, account, way):
    run = project.run()
    client.force_login(account("viewer"))
    assert {client.get(f"/runs/{run}/{it}").status_code for it in ("cases.csv", "export/")} == {403}
    client.force_login(account("runner"))
    if way == "command":
        assert assay("export", run.id, project.folder / "it.zip").returncode == 0
    elif way == "python":
        package.load(run.id).cases()
    else:
        client.get(f"/api/v1/runs/{run}/cases/" if way == "api" else f"/runs/{run}/{way}")
    delete_and_purge(run, None)
    assert counting(project) == 0
    project.cases("heldout", tickets("heldout", 40) + tickets("fresh", 20))
    later = project.run(candidate=LATER)
    assert (later.result.cases, later.result.seen_before, later.result.look) == (20, 40, 1)
    assert later.verdict == "keep" and verify(later)


def test_with_no_unread_row_a_run_shows_the_plain_figure_and_can_be_accepted(project, account):
    package.load(project.run().id).cases()
    run = project.run(candidate=LATER)
    assert (run.verdict, run.result.plain.difference) == ("inconclusive", 0.75)
    approve = ("approve", run.id, "--user", account("reviewer").username, "--reason", "Needed.")
    assert assay(*approve, "--accept-unproven").returncode == 0


def test_an_unchanged_candidate_a_methods_and_another_model_lose_nothing(project):
    package.load(project.run().id).cases()
    project.model("other")
    assert counting(project, candidate={"dir": "draft"}) == 40
    assert counting(project, candidate={"model": "other"}) == 40
    assert project.run("fewshot", options={"k": [4]}).verdict == "keep"


def test_a_playbook_that_a_method_starts_from_is_a_persons_writing(project):
    package.load(project.run().id).cases()
    project.write({"mine.txt": "## OTHERS\n[oth-00001] helpful=0 harmful=0 :: Be sure.\n"})
    assert project.propose("ace").plan.power.cases_that_count == 40
    assert project.propose("ace", options={"playbook": "mine.txt"}).plan.power.cases_that_count == 0


def test_rows_that_a_method_trained_on_prove_nothing_for_any_candidate(project):
    project.run("fewshot", options={"k": [1]})
    project.cases("heldout", tickets("train", 24) + tickets("validation", 12) + tickets("new", 12))
    project.cases("train", tickets("other", 24))
    project.cases("validation", tickets("more", 12))
    assert counting(project) == project.propose("ace").plan.power.cases_that_count == 12


@pytest.mark.parametrize("form", ["{}.", "Ticket: {}", "“{}” – thanks", "ＴＩＣＫＥＴ {}!"])
def test_a_reworded_row_is_still_the_row(project, form):
    rows = [case | {"input": f"it's {case['input']}"} for case in tickets("heldout", 40)]
    project.cases("heldout", rows)
    package.load(project.run().id).cases()
    reworded = [c | {"input": form.format(c["input"].replace("'", "’"))} for c in rows]
    project.cases("heldout", reworded)
    power = project.propose(candidate=LATER).plan.power
    assert (power.look, power.cases_that_count) == (2, 0)


def test_who_opened_a_data_set_outlives_it_and_follows_its_rows(project, account):
    def save(name, number):
        project.cases("all", tickets("row", number))
        source = Source("all.jsonl", (project.folder / "all.jsonl").read_bytes(), Reading())
        return add_version(name, source, Ratios(train=0.5, heldout=0.5), None)

    unseal(account("runner", "ada"), save("log", 40))
    delete_dataset("log", None)
    save("grown", 80)
    plan = project.propose(data={"dataset": "grown"}).plan
    assert plan.power.cases_that_count == 20 and "opened by ada" in str(plan.warnings)
    assert not any(b"about" in bytes(each.hashes) for each in Exposure.objects.all())


def test_the_same_inputs_labelled_for_another_task_are_not_taken_for_edits(project):
    project.run()
    project.cases("heldout", [case | {"expected": "calm"} for case in tickets("heldout", 40)])
    other_task = {"baseline": {"text": {PROMPT_FILE: "Name the mood."}}}
    assert (counting(project), counting(project, **other_task)) == (0, 40)


def test_a_look_that_kept_a_candidate_starts_its_count_again(project):
    assert project.run().verdict == "keep"
    project.cases("heldout", tickets("fresh", 40))
    assert project.propose().plan.power.look == 1
