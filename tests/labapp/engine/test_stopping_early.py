import pytest

from labapp.evidence.verify import verify
from labapp.protocols.models import Look
from tests.labapp.engine.scripts import always_right, as_planted, compare, planted, settings_for
from tests.support.provider import Http

EARLY = {"stop_early": True}


def gain(number):
    return planted(number // 2, "no", "yes") + planted(number // 2, "yes", "yes")


def test_a_plain_gain_is_settled_on_a_quarter_of_the_calls(project):
    run = compare(project, gain(400), decision=EARLY)
    assert (run.verdict, len(project.provider.requests)) == ("keep", 200)
    assert "after 100 of 400 cases, so the gain is likely to be overstated" in run.reason
    assert verify(run).recomputed_scores


def test_a_plain_tie_is_settled_on_half(project):
    run = compare(project, planted(200, "yes", "yes"), decision=EARLY)
    assert (run.verdict, len(project.provider.requests)) == ("inconclusive", 200)
    assert verify(run).recomputed_scores


def test_it_goes_on_while_a_slice_is_in_doubt(project):
    cases = [case | {"slice": "common"} for case in gain(160)]
    run = compare(project, cases + planted(8, "yes", "no", slice="rare"), decision=EARLY)
    assert run.result.has_worse_slice


def test_it_goes_on_while_a_guardrail_is_in_doubt(project):
    cases = planted(146, "no", "yes") + planted(14, "no", "no")
    run = compare(project, cases, decision=EARLY, guardrails=[{"check": "score", "floor": 0.9}])
    assert (run.verdict, run.confirmation["cases"]) == ("keep", 160)


def test_a_saving_is_never_kept_before_its_last_case(project):
    decision = EARLY | {"objective": "cost", "loss_limit": 0.3}
    run = compare(project, always_right(120, "*100", "*20"), decision=decision)
    assert (run.verdict, run.confirmation["cases"]) == ("keep", 120)


@pytest.mark.parametrize(("answered", "looks"), [(0, 0), (30, 1)])
def test_a_look_is_given_back_only_if_no_reply_was_seen(project, answered, looks):
    requests = project.provider.requests
    settings = settings_for(project, gain(160), decision=EARLY)
    project.provider.script = lambda s: as_planted(s) if len(requests) <= answered else Http(401)
    run = project.run(**settings)
    assert (run.verdict or None, Look.objects.count()) == (None, looks)

    project.provider.script = as_planted
    run = project.resume(run)
    assert (run.verdict, run.confirmation["look"], run.confirmation["cases"]) == ("keep", 1, 40)
    assert verify(run).recomputed_scores
