"""A run on another model, from the form to the commit and the export."""

import pytest

from labapp.accounts.users import api_token
from labapp.approvals.actions import act_on
from labapp.console.terminal import describe_run
from labapp.evidence.plots import cost_plot
from labapp.protocols.schema import parse_protocol
from labapp.web.forms.new_run import NewRunForm
from methods.core.errors import AssayError
from tests.labapp.protocols.targets.scripts import LENIENT
from tests.support.exports import check_here, exported
from tests.support.project import PROMPT_FILE


def test_the_form_names_one_model_or_several_with_or_without_a_text(shop):
    def candidate(**given):
        usual = {"goal": "model", "repo": "app", "paths": PROMPT_FILE, "target": "scripted"}
        form = NewRunForm(usual | given)
        assert form.is_valid(), form.errors
        found = parse_protocol(form.protocol()).candidate
        return found and (found.model, found.text)

    able = {"candidate-model": "able"}
    assert candidate(other_models="able, tiny", draft="Left over") == (["able", "tiny"], None)
    assert candidate(goal="edit", draft="Hi", **able) == (["able"], {PROMPT_FILE: "Hi"})
    assert candidate(goal="improve", method="ace", **able) == (["able"], None)
    assert candidate(goal="improve", other_models="able") is None


def test_a_choice_among_models_is_shown_approved_and_exported(shop, client, account, tmp_path):
    shop.model("able", input_price=0.2, output_price=0.4, temperature=1)
    run = shop.run(candidate={"model": ["able", "tiny"]}, decision=LENIENT)
    points = {point.variant.model: point for point in cost_plot(run).points}
    assert points["tiny"].x < points["able"].x < points["scripted"].x
    assert points["tiny"].y > cost_plot(run).floor > points["able"].y == points["scripted"].y

    client.force_login(reviewer := account("reviewer"))
    to_do = "Give your application the model able, temperature 1.0 yourself."
    page = client.get(f"/runs/{run}/").text
    assert "Quality against cost" in page and to_do in page and to_do in describe_run(run)
    token = {"Authorization": f"Token {api_token(reviewer)}"}
    assert client.get(f"/api/v1/runs/{run}/", headers=token).json()["candidate"]["model"] == "able"

    act_on(run.change, "approve", reviewer, "It is cheaper.")
    assert ">Apply<" not in client.get(f"/runs/{run}/").text
    with pytest.raises(AssayError, match="changes no file"):
        act_on(run.change, "apply", None)
    files = exported(run)
    assert b"Quality against cost" in files["report.html"]
    act_on(run.change, "reject", reviewer, "So that it may be deleted.")
    assert check_here(run, files, tmp_path)[-1].startswith(f"Verdict of run {run}: keep.")


def test_a_commit_of_files_says_which_model_they_were_tested_on(shop, account):
    run = shop.run(candidate={"model": "tiny", "dir": "draft"}, decision=LENIENT)
    act_on(run.change, "approve", account("reviewer"), "It is cheaper.")
    act_on(run.change, "apply", None)
    message = " ".join(shop.git("log", "-1").split())
    assert "Assay-Model: tiny" in message and "together with these files" in message


@pytest.mark.parametrize("method", ["compare", "ace"])
def test_apply_changes_the_string_that_names_the_model(shop, account, method):
    source = "MODEL = 'openai/scripted'  # for LiteLLM\n"
    shop.commit({"settings.py": source})
    baseline = {"repo": "app", "files": [PROMPT_FILE], "model": "settings.py#MODEL"}
    other = {"compare": "able", "ace": "tiny"}[method]
    run = shop.run(method, baseline=baseline, candidate={"model": other}, decision=LENIENT)
    act_on(run.change, "approve", account("reviewer"), "It is cheaper.")
    act_on(run.change, "apply", None)
    assert (shop.repo / "settings.py").read_text() == source.replace("scripted", other)
    assert "yourself" not in shop.git("log", "-1") and "render call" not in describe_run(run)
    with pytest.raises(AssayError, match=f"is 'openai/{other}', but the target is scripted"):
        shop.propose(baseline=baseline)
    act_on(run.change, "rollback", None)
    assert (shop.repo / "settings.py").read_text() == source
    with pytest.raises(AssayError, match="not among the files that may change"):
        shop.propose(baseline=baseline, candidate={"text": {"settings.py#MODEL": "able"}})
