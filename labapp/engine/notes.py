"""Findings that leave the verdict as it is: the gain is real, and the reviewer should know."""

from collections.abc import Mapping

from labapp.engine.controls import constant_scores
from labapp.journal.models import Step
from labapp.protocols.experiment import Experiment
from labapp.runs.models import SIDES, Trial
from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.chat import Reply
from methods.core.wording import count, first_few, shorten
from methods.framework.harness import flaw_score
from methods.rendering.quoting import quoted_positions
from methods.scoring.answers import acceptable_answers
from methods.stats.findings import Code, Finding
from methods.stats.pairs import Groups, Pair
from methods.stats.verdict import Confirmation, points

MOSTLY = 0.5


def tested_cases(run_id: str, experiment: Experiment) -> list[Case]:
    trials = Trial.objects.filter(run_id=run_id, stage="candidate", repeat=0)
    return [
        experiment.cases("heldout")[n] for n in sorted(trials.values_list("position", flat=True))
    ]


def find_notes(
    run_id: str,
    experiment: Experiment,
    candidate: Bundle,
    result: Confirmation,
    controls: Mapping[str, float],
) -> list[Finding]:
    found: dict[Code, str] = {
        "copies_training_case": _copied_cases(experiment, candidate),
        "gain_is_format": _format_gain(run_id, experiment, result),
        "control_as_good": _good_control(run_id, experiment, result, controls),
    }
    return [Finding(code=code, message=message) for code, message in found.items() if message]


def _copied_cases(experiment: Experiment, candidate: Bundle) -> str:
    """Methods that are meant to show cases keep them in the side folder."""
    train = [*experiment.cases("train"), *experiment.cases("validation")]
    before, after = (
        quoted_positions(
            [each.files[path] for path in each.prompts], train, acceptable_answers, True
        )
        for each in (experiment.baseline, candidate)
    )
    copied = [shorten(train[position].id, 60) for position in sorted({*after} - {*before})]
    if not copied or experiment.method.writes == "examples":
        return ""
    return (
        f"The candidate's text quotes {count(len(copied), 'training case')} with the answer "
        f"({first_few(copied, 5)}). Applying it puts that data into your prompt."
    )


def _format_gain(run_id: str, experiment: Experiment, result: Confirmation) -> str:
    if result.lower <= 0 or not (lenient := experiment.scorer.leniently()):
        return ""
    heldout, scores = experiment.cases("heldout"), {}
    trials = Trial.objects.filter(run_id=run_id, stage__in=SIDES).exclude(reply_key="")
    rows = trials.values_list("reply_key", "position", "repeat", "stage")
    places = {key: (position, repeat, side) for key, position, repeat, side in rows}
    calls = Step.objects.filter(run_id=run_id, kind="call", key__startswith="confirm/")
    for key, recorded in calls.values_list("key", "result").iterator():
        if key in places:
            (position, repeat, side), reply = places[key], Reply.model_validate(recorded)
            score = flaw_score(reply) or lenient.score(
                lenient.read(reply), heldout[position].expected
            )
            scores[position, repeat, side] = score.value
    pairs = [
        Pair(
            heldout[n].group,
            heldout[n].weight,
            scores.get((n, repeat, SIDES[0]), 0),
            scores.get((n, repeat, SIDES[1]), 0),
        )
        for n, repeat in sorted({place[:2] for place in scores})
    ]
    left = Groups(pairs, experiment.decision.by_cases).mean(Pair.difference) if pairs else 1
    if left >= MOSTLY * result.difference:
        return ""
    return (
        f"Most of the gain is format: under lenient scoring it is {points(left)} points, not "
        f"{points(result.difference)}. That matters only if your application needs the exact form."
    )


def _good_control(
    run_id: str, experiment: Experiment, result: Confirmation, controls: Mapping[str, float]
) -> str:
    if result.candidate is None or not experiment.task.scores_replies:
        return ""
    scores = {f"the {name}": score for name, score in controls.items()}
    scores |= constant_scores(
        experiment.scorer, experiment.decision, tested_cases(run_id, experiment)
    )
    name = max(scores, key=scores.__getitem__, default=None)
    if name is None or round(scores[name] - result.candidate, 9) < 0:
        return ""
    return (
        f"With no model, {name} scores {scores[name]:.1%}, and the candidate "
        f"{result.candidate:.1%}."
    )
