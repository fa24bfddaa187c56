"""The A/A stage: the baseline against itself, on training cases."""

from collections.abc import Callable

from labapp.engine.evaluator import Evaluator
from labapp.engine.forecast import Forecast
from labapp.engine.steps import RunSteps
from labapp.protocols.experiment import Experiment
from labapp.protocols.looks import looks_so_far
from methods.core.cases import Case
from methods.core.concurrency import in_order
from methods.stats.noise import Noise, measure_noise
from methods.stats.pairs import Pair

STAGE = "aa"


async def run_aa(
    steps: RunSteps,
    experiment: Experiment,
    evaluator: Evaluator,
    forecast: Forecast,
    progress: Callable[[int, int], None],
) -> Noise:
    cases, done = experiment.aa_cases, 0
    look = await steps.record(
        "aa/look",
        None,
        lambda: steps.read(lambda: 1 + looks_so_far(experiment).number),
    )
    run = await evaluator.load(STAGE, STAGE, experiment.baseline, cases)

    async def twice(position: int, case: Case) -> Pair:
        nonlocal done
        trials = [await run(f"aa/case/{position}/{n}", position, case) for n in range(2)]
        for repeat, tried in enumerate(trials):
            forecast.observe(experiment.baseline, tried.cost)
            evaluator.keep(tried, repeat)
        progress(done := done + 1, len(cases))
        return Pair(case.group, case.weight, trials[0].outcome.score, trials[1].outcome.score)

    pairs = await in_order(twice, cases)
    return measure_noise(pairs, experiment.decision, look, experiment.heldout_sizes)
