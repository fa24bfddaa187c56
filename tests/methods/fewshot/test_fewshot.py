from assay import open_prompt
from labapp.approvals.actions import act_on
from labapp.journal.inspection import step_object
from tests.support.project import PROMPT_FILE


def test_the_application_renders_exactly_what_was_tested(project, account):
    run, reviewer = project.run("fewshot"), account("reviewer")
    act_on(run.change, "approve", reviewer, "Good.")
    act_on(run.change, "apply", reviewer)
    prompt = open_prompt(project.repo / PROMPT_FILE)
    for trial in run.trials.filter(stage="candidate"):
        sent = step_object(run.steps.get(key=trial.reply_key))["request"]["messages"]
        assert prompt.messages(trial.input) == sent
    assert [message["role"] for message in sent] == ["system", *["user", "assistant"] * 3, "user"]
    assert project.propose("fewshot").experiment.baseline.sha256 == run.candidate["sha256"]


def test_it_tries_each_setting_and_reports_the_control(project):
    run = project.run("fewshot", options={"k": [2, 4]})
    assert {row.note: row.score for row in run.candidates.all()} == {
        "Baseline": 0.25,
        "2 nearest examples": 1,
        "2 fixed examples": 0.75,
        "4 nearest examples": 1,
        "4 fixed examples": 1,
    }
    assert run.candidates.get(sha256=run.candidate["sha256"]).note == "2 nearest examples"
    assert run.metrics["controls"] == [
        {"name": "nearest example's label", "split": "heldout", "score": 1}
    ]
