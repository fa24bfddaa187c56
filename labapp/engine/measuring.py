"""A measurement: the baseline alone answers the held-out cases."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from labapp.engine.confirmation import give_back_unseen
from labapp.engine.evaluator import Evaluator
from labapp.engine.findings import cut_off_advice
from labapp.engine.live_status import LiveStatus
from labapp.engine.ruling import design_of
from labapp.engine.steps import RunSteps
from labapp.engine.trials import read_record, trial_key
from labapp.journal.models import Step
from labapp.protocols.experiment import Experiment
from labapp.protocols.frozen import Frozen, build_scorer
from labapp.protocols.looks import take_look
from labapp.runs.models import SIDES
from methods.core.cases import Case
from methods.core.concurrency import in_order
from methods.core.errors import OutOfBudget
from methods.core.targets import TARGET
from methods.scoring.judges.criteria import SCORE
from methods.stats.findings import Finding
from methods.stats.pairs import Pair
from methods.stats.score import Measurement, measure_alone, part_of, read_floor
from methods.stats.stages import Ruling

DOING = "Measuring on the held-out cases"
SIDE = SIDES[0]


async def measure(
    frozen: Frozen, experiment: Experiment, steps: RunSteps, evaluator: Evaluator, live: LiveStatus
) -> Ruling:
    journal, heldout, done = steps.journal, experiment.cases("heldout"), 0
    places = _places(frozen, heldout)
    live.enter("confirm", DOING)
    await steps.read(lambda: experiment.row_keys)  # Slow on many cases, and then kept.
    await journal.writer.call(partial(take_look, journal.run_id, experiment))

    async def one(_: int, place: tuple[int, int]) -> None:
        nonlocal done
        position, repeat = place
        tried = await run(trial_key(position, repeat, SIDE), position, heldout[position])
        evaluator.keep(tried, repeat, errored=bool(tried.outcome.flaw))
        live.show(DOING, done := done + 1, len(places))

    try:
        run = await evaluator.load(f"confirm/{SIDE}", SIDE, experiment.baseline, heldout)
        await in_order(one, places)
    except OutOfBudget as out:
        return Ruling("inconclusive", f"The measurement did not finish, because {out}.")
    finally:
        await journal.writer.call(partial(give_back_unseen, journal.run_id))
    found, ruling = await steps.read(partial(read_measurement, journal.run_id, frozen, heldout))
    live.report("measurement", found.model_dump())
    return ruling


def _places(frozen: Frozen, heldout: Sequence[Case]) -> list[tuple[int, int]]:
    return [(n, repeat) for n in range(len(heldout)) for repeat in range(frozen.decision.repeats)]


def read_measurement(
    run_id: str, frozen: Frozen, heldout: Sequence[Case]
) -> tuple[Measurement, Ruling]:
    """From the recorded trials, when the run finishes and when it is verified."""
    cases, decision = design_of(frozen, heldout).cases, frozen.decision
    record = read_record(run_id, frozen)
    trials = [(n, record.trial(n, repeat, SIDE)) for n, repeat in _places(frozen, heldout)]

    def on(check: str) -> list[Pair]:
        return [
            Pair(c.group, c.weight, trial.value(check), trial.value(check), case=n, slice=c.slice)
            for n, trial in trials
            if trial.has(check) and (c := cases[n])
        ]

    scorer = build_scorer(frozen.scorer)
    names = {name for case in heldout for name in scorer.own_checks(case.expected)}
    names |= {name for _, trial in trials for name in trial.checks or ()}
    checks = [part_of(name, read, decision) for name in sorted(names) if (read := on(name))]
    found = measure_alone(on(SCORE), decision).model_copy(
        update={"checks": checks, "answered_as": _answered_as(run_id)}
    )
    floors = [read_floor(g, on(g.check), decision) for g in frozen.guardrails if g.floor]
    broken = "; ".join(str(each) for each in floors if each.status == "broken")
    reason = f"{found} It breaks a guardrail: {broken}." if broken else str(found)
    ruling = Ruling(None, reason, guardrails=floors)
    if cut_off := sum(trial.cut_off for _, trial in trials):
        finding = Finding(code="cut_off", message=cut_off_advice(frozen, cut_off))
        ruling = replace(ruling, findings=[finding])
    if frozen.baseline_alone:
        return found, ruling
    reason = f"The candidate is the same as the baseline. {reason}"
    return found, replace(ruling, verdict="discard" if broken else "inconclusive", reason=reason)


def _answered_as(run_id: str) -> str:
    """One name stands for all, since a run pauses when its model answers under another."""
    calls = Step.objects.filter(run_id=run_id, kind="call", key__startswith="confirm/")
    replies = calls.order_by("key").values_list("request", "result").iterator()
    names = (reply.get("model", "") for request, reply in replies if request["role"] == TARGET)
    return next(filter(None, names), "")
