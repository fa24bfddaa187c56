"""The confirmation: baseline and candidate answer the same held-out cases, interleaved."""

import random
from collections.abc import Sequence

from labapp.engine.evaluator import Evaluator
from labapp.engine.live_status import LiveStatus
from labapp.protocols.experiment import Experiment
from labapp.runs.models import SIDES
from methods.core.bundle import Bundle
from methods.core.canonical import derive_seed
from methods.core.concurrency import in_order
from methods.framework.harness import Outcome


async def run_pairs(
    experiment: Experiment, candidate: Bundle, evaluator: Evaluator, live: LiveStatus
) -> None:
    cases, repeats = experiment.cases("heldout"), experiment.decision.repeats
    run = {
        side: await evaluator.load(f"confirm/{side}", side, bundle, cases)
        for side, bundle in zip(SIDES, (experiment.baseline, candidate), strict=True)
    }
    # Shuffled, so that a provider which drifts over time favours neither side.
    rng = random.Random(derive_seed(experiment.seed, "confirm"))
    order = [
        (n, repeat, rng.sample(SIDES, 2)) for n in range(len(cases)) for repeat in range(repeats)
    ]
    rng.shuffle(order)
    done = 0

    async def pair(_: int, item: tuple[int, int, Sequence[str]]) -> None:
        nonlocal done
        position, repeat, sides = item
        trials = {}
        for side in sides:
            key = f"confirm/case/{position}/{repeat}/{side}"
            trials[side] = await run[side](key, position, cases[position])
            done += 1
            live.show("Testing on the held-out cases", done, 2 * len(order))
        change = _change(trials["baseline"].outcome, trials["candidate"].outcome)
        errored = any(tried.outcome.flaw for tried in trials.values())
        for tried in trials.values():
            evaluator.keep(tried, repeat, change, errored)

    await in_order(pair, order)


def _change(baseline: Outcome, candidate: Outcome) -> str:
    if baseline.score is None or candidate.score is None:
        return "unknown"
    if baseline.score == candidate.score:
        return "same"
    return "fixed" if candidate.score > baseline.score else "broken"
