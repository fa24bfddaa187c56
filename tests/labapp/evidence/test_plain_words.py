import pytest

from labapp.evidence.plain_words import PlainWords
from methods.core.stats.decision import Decision
from methods.core.stats.findings import Finding, verdict_after
from methods.core.stats.saving import LEAST, Saving
from methods.core.stats.verdict import Confirmation, decide

COST = Decision(objective="cost", loss_limit=0.05)
HARM = Finding(code="slice_worse", message="", effect="discard")
UNCERTIFIED = Finding(code="judge_uncertified", message="")


def words(lower, upper, decision=None, saving=None, findings=()):
    decision = decision or Decision()
    counts = dict.fromkeys(("groups", "look", "fixed", "broken", "unknown", "groups_to_settle"), 1)
    result = Confirmation(
        **counts,
        **{"baseline": 0.5, "candidate": 0.5, "difference": 0, "lower": lower, "upper": upper},
        sealed=True,
        saving=saving and Saving(lower=saving[0], mean=saving[1], upper=saving[2]),
    )
    verdict = verdict_after(decide(result, decision)[0], findings)
    return PlainWords(verdict, result, decision, list(findings))


@pytest.mark.parametrize(
    ("given", "ending"),
    [
        (words(0.1, 0.2), "is better."),
        (words(-0.2, -0.1), "is worse."),
        (words(-0.1, 0.1), "cannot tell whether the new version is better."),
        (words(0.01, 0.04, Decision(minimum_effect=0.05)), "is not better by enough."),
        (words(0.1, 0.2, findings=[HARM]), "Do not use the new version."),
        (words(0.1, 0.2, findings=[UNCERTIFIED]), "looks better, but this run is no proof."),
        (words(-0.02, -0.01, COST, (0.2, 0.3, 0.4)), "is cheaper, and good enough."),
        (words(-0.3, -0.1, COST, (0.2, 0.3, 0.4)), "is worse."),
        (words(0.1, 0.2, COST, (-5, -4, -3)), "costs more."),
    ],
)
def test_the_headline_never_says_more_than_the_verdict(given, ending):
    assert given.headline.endswith(ending)


def test_a_dearer_version_is_not_said_to_save():
    dearer = words(0.1, 0.2, COST, (LEAST, -4, -0.5))
    assert dearer.saving == "In use, it costs 5.0 times as much."
    assert dearer.certainty.endswith("At best it costs 50% more, and the worst is unknown.")
