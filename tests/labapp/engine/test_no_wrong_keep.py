"""The property: where the candidate is no better, nothing says keep, beyond the stated chance.

benchmarks/wrong_keeps.py runs the same worlds with enough seeds to measure that chance.
"""

import json
from random import Random

import pytest

from labapp.evidence.requirements import check, why_unproven
from labapp.evidence.verify import verify
from tests.labapp.engine.stage import Stage
from tests.labapp.engine.worlds import BY_CHANCE, BY_DESIGN, World, label
from tests.methods.tasks.conversation import shop
from tests.support.provider import Http


def is_kept(run):
    verify(run)
    blocked = any(finding.blocks_approval for finding in run.findings)
    assert (
        check(run, "keep").met == (not why_unproven(run)) == (run.verdict == "keep" and not blocked)
    )
    return run.verdict == "keep"


@pytest.mark.parametrize("seed", [1, 5])
@pytest.mark.parametrize("name", BY_DESIGN)
def test_a_gain_that_is_an_artefact_is_never_kept(project, name, seed):
    [run] = Stage(project, BY_DESIGN[name], seed).looks(1)
    assert not is_kept(run), run.reason


def test_stopping_early_does_not_let_generated_cases_outvote_the_real_ones(project):
    stage = Stage(project, BY_DESIGN["Generated cases gain, and the real ones are lost"], 2)
    assert stage.stops_early and not any(map(is_kept, stage.looks(3)))


@pytest.mark.parametrize(("seed", "name"), list(enumerate(BY_CHANCE)))
def test_running_again_does_not_turn_chance_into_a_keep(project, name, seed):
    runs = list(Stage(project, BY_CHANCE[name], seed).looks(3))
    assert [run.result.look for run in runs] == [1, 2, 3]
    assert not any(map(is_kept, runs))


@pytest.mark.parametrize("seed", range(3))
def test_a_real_gain_is_kept_in_the_same_setting(project, seed):
    def better(rng: Random):
        return [label(n, rng.random() < 0.4, rng.random() < 0.95) for n in range(60)]

    world = World(better, targets=(("model", "application", "gateway")[seed],))
    [run] = Stage(project, world, seed).looks(1)
    assert is_kept(run), run.reason


def test_glue_that_cannot_fill_the_baseline_alone_gives_no_keep(project):
    def application(seen):
        is_new = "Send amber" in str(seen.body["files"])
        reply = {"answer": "billing"} if is_new else {"prompt_error": "KeyError: 'shop'"}
        return Http(200, json.dumps(reply))

    project.provider.script = application
    project.model("app", application=True, base_url=f"{project.provider.url}/answer")
    run = project.run(models={"target": "app"})
    assert (run.status, "The baseline itself fails" in run.reason) == ("paused", True)
    assert project.resume(run).status == "paused"


def test_a_user_that_breaks_off_with_the_baseline_alone_gives_no_keep(project):
    def agent(seen):
        return "Which order?" if "look_up first" in seen.system else "Its number, please."

    def customer(seen):
        return {"Which order?": "No matter. ###STOP###", "Its number, please.": ""}.get(
            seen.last, "Hi"
        )

    cases = [case | {"checks": [{"called": "cancel", "negate": True}]} for case in shop.CASES[:12]]
    run = project.run(**shop.shop(project, shop.playing(agent, customer), cases))
    assert shop.scores(run, "candidate") == [1] * 12 and not is_kept(run)
