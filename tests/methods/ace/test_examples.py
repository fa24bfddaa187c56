import json

import pytest

from labapp.approvals.actions import act_on
from labapp.evidence.summary import Summary
from methods.ace.examples import chosen_examples
from methods.ace.method import Ace
from methods.core.cases import Case
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE
from tests.support.world import QUEUES, colour_of, scripted_model, tickets

CHOICE = {"name": "choice", "labels": [*QUEUES.values(), "legal"]}


def imitating(form=str):
    """Gives its replies this form, until examples show it the bare answers."""

    def model(seen):
        if seen.shape:
            return scripted_model(seen)
        is_shown = "Answer: " in seen.system
        return QUEUES[colour_of(seen.last)] if is_shown else form(scripted_model(seen))

    return model


def search(project, model, **changes):
    project.provider.script = model
    project.cases("train", tickets("train", 16))
    run = project.run("ace", options={"examples": 8}, **changes)
    return run, run.change.bundles[1].text(PROMPT_FILE)


@pytest.mark.parametrize("reads_examples", [True, False])
def test_examples_come_first_and_stay_only_if_they_help(project, reads_examples):
    def model(seen):
        copies = reads_examples and not seen.shape and "Answer: " in seen.system
        return QUEUES["amber"] if copies and "amber" in seen.last else scripted_model(seen)

    project.provider.script = model
    project.cases("train", train := tickets("train", 16))
    run = project.run("ace", options={"examples": 8})
    text = run.change.bundles[1].text(PROMPT_FILE)
    assert run.verdict == "keep" and run.candidate["changed_paths"] == [PROMPT_FILE]
    assert text.count("Answer: ") == 8 * reads_examples
    assert ("Send amber" in text) != reads_examples
    assert ("each call costs more" in " ".join(Summary(run).notes)) == reads_examples
    shown = {case["input"] for case in train if case["input"] in text}
    asked = {seen.last for seen in project.provider.requests}
    assert {case["input"] for case in train} - asked == shown

    project.commit({PROMPT_FILE: text})
    again = project.run("ace", options={"examples": 8}, candidate=None)
    assert again.candidates.filter(note="Examples").exists() != reads_examples


def test_the_closing_line_lists_the_scorers_labels_even_one_that_no_case_has(project):
    _, text = search(project, imitating(), scorer=CHOICE)
    assert text.endswith("nothing else: billing, shipping, sales, general, legal\n")


def test_labels_that_nobody_listed_are_not_taken_for_all_that_there_are(project):
    _, text = search(project, imitating())
    assert text.endswith("Reply with the answer alone, in the same form.\n")


@pytest.mark.parametrize(
    ("scorer", "form"),
    [
        (CHOICE, lambda queue: json.dumps({"queue": queue})),
        (CHOICE, lambda queue: json.dumps([queue])),
        ("contains", "Sorry about that. Our {} team will write to you today.".format),
    ],
)
def test_a_reply_that_is_more_than_its_scored_answer_keeps_its_form(project, scorer, form):
    run, text = search(project, imitating(form), scorer=scorer)
    assert run.verdict == "keep" and "Examples:" not in text and "Send amber" in text


def test_a_scorer_that_wants_the_answer_alone_gets_examples_for_a_chatty_model(project):
    _, text = search(project, imitating("It is {}, I think.".format))
    assert "Examples:" in text


def test_the_cases_reach_git_only_with_the_reviewers_consent(project, account):
    (run, _), reviewer = search(project, imitating()), account("reviewer")
    with pytest.raises(AssayError, match="8 copied training cases in the change"):
        act_on(run.change, "approve", reviewer, "Good.")
    act_on(run.change, "approve", reviewer, "Good.", accept_personal_data=True)
    act_on(run.change, "apply", None)
    assert "Personal-Data-Accepted: 8 copied training cases" in project.git("log", "-1")


def test_a_short_label_in_json_is_not_taken_for_a_long_label(project):
    project.provider.script = imitating(lambda queue: json.dumps({"queue": queue}))
    long = {"input": "trainx about the white form again", "expected": "head office mail"}
    project.cases("train", [*tickets("train", 16), long])
    scorer = CHOICE | {"labels": [*CHOICE["labels"], long["expected"]]}
    run = project.run("ace", options={"examples": 8}, scorer=scorer)
    assert not run.candidates.filter(note__startswith="Examples")


def test_a_short_answer_in_json_is_not_taken_for_a_long_answer(project):
    project.provider.script = imitating(lambda queue: json.dumps({"queue": queue}))
    cases = enumerate(tickets("train", 16))
    project.cases("train", [case | {"expected": f"the team at desk {n}"} for n, case in cases])
    run = project.run("ace", options={"examples": 8}, scorer="contains")
    assert run.status == "finished" and not run.candidates.filter(note__startswith="Examples")


@pytest.mark.parametrize(("cases", "shown"), [(39, 0), (40, 20), (61, 30), (200, 40)])
def test_examples_take_at_most_half_of_the_cases(cases, shown):
    train = [Case(id=str(n), input=f"Ticket {n}", expected="sales") for n in range(cases)]
    assert len(chosen_examples(Ace(), train, seed=1)) == shown
