"""What should stand beside a verdict, although it does not change it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from labapp.journal.models import Step
from labapp.protocols.experiment import Experiment
from labapp.runs.models import SIDES, Trial, heldout_details
from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.chat import Reply
from methods.core.gateway import GATEWAY
from methods.core.wording import count, first_few, shorten
from methods.framework.harness import flaw_score
from methods.framework.measurements import CheckReading, RunWarning, WarningCode
from methods.framework.method import Control
from methods.rendering.quoting import quoted_positions
from methods.scoring.answers import acceptable_answers
from methods.stats.pairs import Groups, Pair
from methods.stats.verdict import Confirmation, points

MOSTLY = 0.5


def score_controls(
    experiment: Experiment, controls: Mapping[str, Control], cases: Sequence[Case]
) -> dict[str, float]:
    """What answers that take no model would score, weighed as the verdict's scores are."""

    def score(answer: Control) -> float:
        scorer = experiment.scorer
        scores = (scorer.score(scorer.shown_answer(answer(c)), c.expected).value for c in cases)
        pairs = [Pair(c.group, c.weight, 0, each) for c, each in zip(cases, scores, strict=True)]
        return Groups(pairs, experiment.decision.by_cases).mean(lambda pair: pair.candidate or 0)

    usable = experiment.scorer.recomputable and experiment.task.scores_replies and cases
    return {name: score(answer) for name, answer in controls.items()} if usable else {}


def read_checks(run_id: str, experiment: Experiment) -> list[CheckReading]:
    """Where cases have checks of their own, how each side did on each."""
    heldout = experiment.cases("heldout")
    if not any(experiment.scorer.own_checks(case.expected) for case in heldout):
        return []
    trials = Trial.objects.filter(run_id=run_id, stage__in=SIDES)
    rows = trials.values_list("position", "repeat", "stage", "details").iterator()
    found = {(n, repeat, side): details.get("checks", {}) for n, repeat, side, details in rows}
    pairs: dict[str, list[Pair]] = {}
    for n, repeat in sorted({place[:2] for place in found}):
        case, (old, new) = heldout[n], (found[n, repeat, side] for side in SIDES)
        for name in set(experiment.scorer.own_checks(case.expected)):
            pair = Pair(case.group, case.weight, old.get(name, 0), new.get(name, 0))
            pairs.setdefault(name, []).append(pair)
    return [
        CheckReading(
            name=name,
            cases=len(each) // experiment.decision.repeats,
            baseline=groups.mean(lambda pair: pair.scores(0.5)[0]),
            candidate=groups.mean(lambda pair: pair.scores(0.5)[1]),
        )
        for name, each in sorted(pairs.items())
        for groups in [Groups(each, experiment.decision.by_cases)]
    ]


def tested_cases(run_id: str, experiment: Experiment) -> list[Case]:
    trials = Trial.objects.filter(run_id=run_id, stage="candidate", repeat=0)
    return [
        experiment.cases("heldout")[n] for n in sorted(trials.values_list("position", flat=True))
    ]


def find_warnings(
    run_id: str,
    experiment: Experiment,
    candidate: Bundle,
    result: Confirmation,
    controls: Mapping[str, float],
) -> list[RunWarning]:
    found: dict[WarningCode, str] = {
        "slice_worse": _worse_slices(result),
        "copies_training_case": _copied_cases(experiment, candidate),
        "gain_is_format": _format_gain(run_id, experiment, result),
        "control_as_good": _good_control(run_id, experiment, result, controls),
        "gateway_unused": _unused_gateway(run_id, experiment),
        "instructions_unread": experiment.task.unread(heldout_details(run_id)),
    }
    return [RunWarning(code=code, message=message) for code, message in found.items() if message]


def _unused_gateway(run_id: str, experiment: Experiment) -> str:
    """An application that goes round the gateway would seem to cost nothing."""
    if GATEWAY not in experiment.models:
        return ""
    calls = Step.objects.filter(run_id=run_id, kind="call", key__startswith="confirm/")
    answers = calls.filter(key__endswith="/target").values_list("result", flat=True)
    made = [answer["traffic"]["calls"] for answer in answers.iterator()]
    if all(made):
        return ""
    return (
        f"{made.count(0):,} of {count(len(made), 'held-out trial')} made no call through the "
        "gateway. Whatever they spent elsewhere is in no cost and under no budget."
    )


def _worse_slices(result: Confirmation) -> str:
    worse = first_few([str(each) for each in result.slices if each.worse], 5, "; ")
    return worse and f"A slice is worse beyond chance: {worse}."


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
    tested = tested_cases(run_id, experiment)
    [(commonest, _)] = Counter(case.expected for case in tested).most_common(1)
    if commonest.strip():
        constant = {"commonest answer, given every time,": lambda case: commonest}
        controls = {**controls, **score_controls(experiment, constant, tested)}
    name = max(controls, key=controls.__getitem__, default=None)
    if name is None or round(controls[name] - (result.candidate or 0), 9) < 0:
        return ""
    return (
        f"With no model, the {name} scores {controls[name]:.1%}, and the candidate "
        f"{result.candidate:.1%}."
    )
