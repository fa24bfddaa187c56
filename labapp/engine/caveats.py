"""Findings that leave the verdict as it is, but that its reviewer should know."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from labapp.journal.models import confirmation_calls
from labapp.protocols.experiment import Experiment
from labapp.protocols.frozen import Frozen
from labapp.runs.models import SIDES, Trial
from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.chat import Reply
from methods.core.framework.harness import flaw_score
from methods.core.framework.measurements import Measurements
from methods.core.framework.method import Control, Metrics
from methods.core.rendering.quoting import quoted_positions
from methods.core.scoring.answers import acceptable_answers
from methods.core.scoring.base import Scorer
from methods.core.scoring.judges.calibration import Certificate
from methods.core.scoring.rubric import JUDGE
from methods.core.stats.decision import Decision
from methods.core.stats.findings import Code, Finding
from methods.core.stats.pairs import Groups, Pair
from methods.core.stats.verdict import Confirmation, points
from methods.core.wording import count, first_few, shorten

MOSTLY = 0.5
COMMONEST = "always giving the commonest answer"
MEANINGLESS = "qzx"


def tested_cases(run_id: str, experiment: Experiment) -> list[Case]:
    trials = Trial.objects.filter(run_id=run_id, stage="candidate", repeat=0)
    return [
        experiment.cases("heldout")[n] for n in sorted(trials.values_list("position", flat=True))
    ]


def find_caveats(
    run_id: str,
    experiment: Experiment,
    copied: Sequence[Case],
    result: Confirmation,
    controls: Mapping[str, float],
) -> list[Finding]:
    found: dict[Code, str] = {
        "rescored": _rescored(experiment),
        "copies_training_case": _copies(copied),
        "gain_is_format": _format_gain(run_id, experiment, result),
        "control_as_good": _good_control(run_id, experiment, result, controls),
    }
    return [Finding(code=code, message=message) for code, message in found.items() if message]


def _rescored(experiment: Experiment) -> str:
    if not (earlier := experiment.earlier) or not earlier.rescored:
        return ""
    return f"The scorer was changed after {earlier.rescored}. Check that the new one is fair."


def copied_cases(experiment: Experiment, candidate: Bundle) -> list[Case]:
    """The search's cases that it newly quotes, unless the user chose a method of examples."""
    if experiment.method.writes == "examples":
        return []
    cases = [*experiment.cases("train"), *experiment.cases("validation")]
    before, after = (
        quoted_positions(each.files.values(), cases, acceptable_answers)
        for each in (experiment.baseline, candidate)
    )
    return [cases[position] for position in sorted({*after} - {*before})]


def _copies(copied: Sequence[Case]) -> str:
    names = first_few([shorten(case.id, 60) for case in copied], 5)
    return (
        f"The candidate quotes {count(len(copied), 'training case')} ({names}). "
        "Applying it puts that text into git, so its reviewer must agree to that."
        if copied
        else ""
    )


def _format_gain(run_id: str, experiment: Experiment, result: Confirmation) -> str:
    if result.lower <= 0 or not (lenient := experiment.scorer.leniently()):
        return ""
    heldout, scores = experiment.cases("heldout"), {}
    trials = Trial.objects.filter(run_id=run_id, stage__in=SIDES).exclude(reply_key="")
    rows = trials.values_list("reply_key", "position", "repeat", "stage")
    places = {key: (position, repeat, side) for key, position, repeat, side in rows}
    calls = confirmation_calls(run_id)
    for key, recorded in calls.values_list("key", "result").iterator():
        if key in places:
            (position, repeat, side), reply = places[key], Reply.model_validate(recorded)
            score = flaw_score(reply) or lenient.for_case(heldout[position]).score(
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


def findings_on_set_up(frozen: Frozen, metrics: Metrics, written: str) -> Iterator[Finding]:
    """`written` is the candidate's hash. It is empty if only the model is new."""
    if not frozen.decision.sealed:
        yield Finding(code="unsealed", message="Its result is unsealed.")
    certificate = Measurements.model_validate(metrics).certificate
    if frozen.rubric_sha256 and not _certifies(certificate, frozen):
        yield Finding(code="judge_uncertified", message="Its judge has no certificate.")
    if problem := method_objection(frozen, metrics, written):
        yield Finding(code="method_objects", message=f"{problem[0].upper()}{problem[1:]}.")


def method_objection(frozen: Frozen, metrics: Metrics, written: str) -> str:
    if frozen.earlier:
        return frozen.earlier.objection
    return (written and frozen.method_class.approval_problem(metrics, written)) or ""


def _certifies(certificate: Certificate | None, frozen: Frozen) -> bool:
    if not certificate or not certificate.passed:
        return False
    used = (frozen.models[JUDGE].fingerprint, frozen.rubric_sha256)
    return (certificate.fingerprint, certificate.rubric_sha256) == used


def control_scores(
    scorer: Scorer, decision: Decision, controls: Mapping[str, Control], cases: Sequence[Case]
) -> dict[str, float]:
    """What answers that take no model would score, weighed as the verdict's scores are."""
    replies: dict[str, Control] = {
        name: lambda case, control=control: scorer.shown_answer(control(case))  # type: ignore[misc]
        for name, control in controls.items()
    }
    return _scores(scorer, decision, replies, cases)


def constant_scores(scorer: Scorer, decision: Decision, cases: Sequence[Case]) -> dict[str, float]:
    [(commonest, _)] = Counter(case.expected for case in cases).most_common(1)
    controls = {COMMONEST: lambda case: commonest} if commonest.strip() else {}
    # Checks that only forbid things are passed by any nonsense.
    nonsense = _scores(scorer, decision, {"a meaningless answer": lambda case: MEANINGLESS}, cases)
    return control_scores(scorer, decision, controls, cases) | nonsense


def _scores(
    scorer: Scorer, decision: Decision, replies: Mapping[str, Control], cases: Sequence[Case]
) -> dict[str, float]:
    def score(reply: Control) -> float:
        pairs = [
            Pair(c.group, c.weight, 0, scorer.score(reply(c), c.expected).value) for c in cases
        ]
        return Groups(pairs, decision.by_cases).mean(lambda pair: pair.candidate or 0)

    usable = scorer.recomputable and cases
    return {name: score(reply) for name, reply in replies.items()} if usable else {}
