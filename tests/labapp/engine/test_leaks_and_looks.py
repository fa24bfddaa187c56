import pytest

from labapp.base.artifacts import store
from labapp.datasets.models import Version
from labapp.evidence.verify import verify
from methods.core.errors import AssayError
from tests.labapp.web.test_api import api, upload  # noqa: F401
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, RULES, tickets

pytestmark = pytest.mark.shared_database

RATIOS = {"train": 0.4, "validation": 0.2, "heldout": 0.4}
ONE_FILE = {"file": "all.jsonl", "split": RATIOS}


def inputs(experiment):
    return {split: {case.input for case in cases} for split, cases in experiment.splits.items()}


def test_examples_that_were_applied_are_set_aside_when_they_come_up_as_held_out(project):
    first = project.run("fewshot", options={"k": [4]})
    assert first.verdict == "keep"
    files = store.get_bundle(first.candidate["sha256"]).files
    project.commit(dict(files))
    shown = [
        c for c in tickets("train", 24) if any(c["input"].encode() in f for f in files.values())
    ]
    project.cases("heldout", tickets("train", 24) + tickets("later", 20))
    settings = {"data": {"heldout": "heldout.jsonl"}}
    plan = project.propose(**settings).plan
    assert shown and (plan.set_aside, plan.cases["heldout"]) == (len(shown), 44 - len(shown))
    assert f"Set aside {len(shown)} held-out cases" in " ".join(plan.warnings)


def test_a_candidate_gains_nothing_from_the_cases_that_it_quotes(project):
    quoted = "".join(f"{case['input']}: {case['expected']}\n" for case in tickets("heldout", 24))
    project.provider.script = lambda seen: (
        seen.system.partition(f"{seen.last}: ")[2].partition("\n")[0] or "general"
    )
    run = project.run(candidate={"text": {PROMPT_FILE: PROMPT + quoted}})
    assert (run.confirmation["cases"], run.confirmation["difference"]) == (16, 0)


def test_cases_that_a_search_came_to_quote_are_set_aside_at_the_seal(project):
    # Each of these training inputs holds a held-out one, with the same answer.
    near = [case | {"input": f"Fwd: {case['input']}"} for case in tickets("heldout", 8)]
    project.cases("train", near)
    run = project.run("fewshot", options={"k": [8]})
    assert (run.confirmation["set_aside"], run.confirmation["cases"]) == (8, 32)
    assert verify(run).recomputed_scores


def test_a_row_keeps_its_split_when_rows_are_appended(project):
    project.cases("all", tickets("t", 60))
    project.freeze(data=ONE_FILE)
    before = inputs(project.propose(data=ONE_FILE).experiment)
    project.cases("all", tickets("t", 60) + tickets("new", 90))
    after = inputs(project.propose(data=ONE_FILE).experiment)
    assert all(before[split] <= after[split] for split in RATIOS)
    assert {split: len(each) for split, each in after.items()} == {
        "train": 60,
        "validation": 30,
        "heldout": 60,
    }


@pytest.mark.parametrize("change", ["another column", "a constant context", "a varied context"])
def test_a_look_belongs_to_the_rows(project, change):
    rows = [case | {"plan": f"plan {n % 7}"} for n, case in enumerate(tickets("t", 60))]
    project.cases("all", rows)
    before = inputs(project.propose(data=ONE_FILE).experiment)
    project.run(data=ONE_FILE)
    settings = {"data": ONE_FILE}
    if change == "another column":
        project.commit({PROMPT_FILE: (named := PROMPT + "{{plan}} {{input}}\n")})
        settings["candidate"] = {"text": {PROMPT_FILE: RULES + named}}
    else:
        context = "{plan}" if change == "a varied context" else "Shop"
        project.cases("all", [row | {"context": context.format(**row)} for row in rows])
    proposal = project.propose(**settings)
    assert proposal.plan.power.look == 2
    assert inputs(proposal.experiment) == before


def test_a_data_set_counts_a_look_at_some_of_its_rows_and_a_new_seed_shows_none(project, api):  # noqa: F811
    client, rows = api("reviewer"), tickets("t", 100)

    def split(seed):
        body = {"split": RATIOS | {"seed": seed}}
        return client.post(f"/api/v1/uploads/{upload(client, rows)}/split/", body).json()

    first = split(1)
    held = project.propose(data={"dataset": first["reference"]}).experiment.cases("heldout")
    project.cases("heldout", [{"input": c.input, "expected": c.expected} for c in held[:15]])
    project.run(data={"heldout": "heldout.jsonl"})
    shown = client.get(f"/api/v1/datasets/{first['id']}/").json()
    assert (shown["looks"], shown["heldout_cases_met"]) == (1, 15)

    second, sealed = split(2), {case.input for case in held}
    assert sealed & {case["input"] for case in Version.objects.get(id=second["id"]).sample}
    client.force_login(Version.objects.first().uploader)
    for text in (str(second), client.get(f"/datasets/{second['id']}/").text):
        assert "about the" in text and not any(f">{i}<" in text or f"'{i}'" in text for i in sealed)


@pytest.mark.parametrize("form", ["{}", "Label: {}", " {} ", "Routed to {} by the desk."])
def test_a_context_that_copies_the_answer_is_refused(project, form):
    rows = [case | {"context": form.format(case["expected"].upper())} for case in tickets("t", 40)]
    project.cases("heldout", rows)
    with pytest.raises(AssayError, match="repeats the expected answer in 100% of the heldout"):
        project.freeze()


def test_a_context_that_lists_every_answer_is_not(project):
    options = "billing, shipping, sales or general"
    project.cases("heldout", [case | {"context": options} for case in tickets("t", 40)])
    assert not [each for each in project.propose().plan.warnings if "repeats" in each]


@pytest.mark.parametrize(
    ("prompt", "warned"), [(PROMPT, True), (PROMPT + "{{input}} {{choices}}\n", False)]
)
def test_choices_that_nothing_sends_are_a_warning(project, prompt, warned):
    project.cases("heldout", [case | {"choices": ["a", "b"]} for case in tickets("t", 40)])
    project.commit({PROMPT_FILE: prompt + "\n"})
    candidate, data = {"text": {PROMPT_FILE: prompt + RULES}}, {"heldout": "heldout.jsonl"}
    warnings = project.propose(candidate=candidate, data=data).plan.warnings
    assert any("choices" in each for each in warnings) == warned
