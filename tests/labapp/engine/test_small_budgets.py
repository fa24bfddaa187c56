"""A budget far too small for the training set still ends with a confirmed candidate."""

from importlib.util import find_spec

import pytest

from labapp.evidence.verify import verify
from methods.core.registry import METHODS
from tests.labapp.sandbox.support import needs_sandbox
from tests.methods.test_every_pair import TO_TRIM, on_prompts, on_retrieval, teaching
from tests.support.services import needs
from tests.support.world import tickets

TRAINING = 2000
CALLS = {"ace": 160, "evolve": 160, "mce": 220, "race": 260, "rewrite": 194, "trim": 160}
"""A confirmation and two validations take 104."""
NO_SEARCH = {"compare", "measure", "research"}
RETRIEVAL = {"corpus": "corpus.jsonl", "qrels": "qrels.txt", "profiles": ["few_shot", "self_edit"]}


@pytest.mark.parametrize("method", sorted(METHODS.keys() - NO_SEARCH))
def test_every_search_confirms_its_best_work_so_far(project, method):
    needs_sandbox()
    needs(method != "gepa" or find_spec("gepa"), "the gepa package is not installed")
    project.cases("train", tickets("train", TRAINING))
    settings, target = (on_retrieval if method == "rewrite" else on_prompts)(project)
    project.provider.script = teaching(target)
    calls = CALLS.get(method, 130)
    settings |= {"budget": {"calls": calls}, "candidate": None}
    settings |= {"options": RETRIEVAL} if method == "rewrite" else {}
    if method == "trim":
        settings |= TO_TRIM | {"options": TO_TRIM["options"] | {"cases": 10}}
    plan = project.propose(method, **settings).plan
    assert any("needs more than budget.calls" in warning for warning in plan.warnings)
    assert (plan.training_reached or 0) < calls
    run = project.run(method, **settings)
    assert run.verdict == "keep", run.reason
    assert len(project.provider.requests) <= calls
    assert verify(run).steps


def test_the_plan_says_how_much_of_the_training_set_the_budget_reaches(project):
    project.cases("train", tickets("train", TRAINING))
    plan = project.propose("ace", budget={"calls": 130}).plan
    assert plan.training_reached == 0 and "may find no candidate" in " ".join(plan.warnings)
    settings = {"budget": {"calls": 400}, "options": {"lean": False, "examples": 0}}
    plan = project.propose("ace", **settings).plan
    assert f"after about {plan.training_reached} of its 2,000 training" in " ".join(plan.warnings)
    project.provider.script = teaching(on_prompts(project)[1])
    practised = project.run("ace", **settings).trials.filter(stage="train").count()
    assert plan.training_reached == pytest.approx(practised, rel=0.25)
