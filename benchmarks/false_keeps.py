"""How often the decision rule says keep when there is nothing to keep, and how soon it stops.

    python -m benchmarks.false_keeps [DRAWS]

No model is called. Scores and costs are drawn at random, and go through `Design.rule`, the code
that rules on a run. In each null world the true gain, or saving, is exactly 0.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from random import Random
from statistics import fmean

from methods.core.cases import Case
from methods.core.stats.decision import Decision
from methods.core.stats.pairs import Pair
from methods.core.stats.stages import Design

SHAPES = {
    "40 cases": [1] * 40,
    "200 cases": [1] * 200,
    "40 groups of 5": [5] * 40,
    "4 of 30, 60 of 2": [30] * 4 + [2] * 60,
    "Zipf, 50 groups": [max(1, 50 // rank) for rank in range(1, 51)],
}

Trial = tuple[float, float, float, float]
"""The baseline's score and the candidate's, then their costs."""
World = Callable[[Random, int, list[int]], list[Trial]]
"""Draws the trials of one group, given its size and the sizes of all."""


def pass_fail(fixed: float, broken: float) -> World:
    def draw(rng, size, sizes):
        outcomes = [(0, 1, 1, 1), (1, 0, 1, 1), (1, 1, 1, 1)]
        return rng.choices(outcomes, [fixed, broken, 1 - fixed - broken], k=size)

    return draw


def groups_move_as_one(rng, size, sizes):
    return pass_fail(0.2, 0.2)(rng, 1, sizes) * size


def large_groups_lose(rng, size, sizes):
    """Small groups gain what the large ones lose, so most groups are better and the mean is not."""
    large = sum(each for each in sizes if each > 5) / sum(sizes)
    gain = 0.4 * (large - (size > 5))
    return pass_fail(0.05 + max(0, gain), 0.05 + max(0, -gain))(rng, size, sizes)


def rare_large_loss(rng, size, sizes):
    return [(0.95, 0, 1, 1) if rng.random() < 0.05 else (0.5, 0.55, 1, 1)] * size


def costs(draw: Callable[[Random], tuple[float, float]]) -> World:
    return lambda rng, size, sizes: [(1, 1, *draw(rng))] * size


def spread_out(rng):
    length = rng.lognormvariate(0, 1)
    return length * rng.lognormvariate(0, 0.5), length * rng.lognormvariate(0, 0.5)


def rarely_dear(rng):
    return 100, 460 if rng.random() < 0.1 else 60


def long_waits(rng):
    """Both means are 1: the baseline is steady, and the candidate is mostly quicker."""
    return rng.uniform(0.8, 1.2), rng.paretovariate(2) / 2


NULLS: list[tuple[str, str, World]] = [
    ("quality", "pass/fail", pass_fail(0.15, 0.15)),
    ("quality", "a group moves as one", groups_move_as_one),
    ("quality", "small groups gain, large ones lose", large_groups_lose),
    ("quality", "small gains, a rare large loss", rare_large_loss),
    ("cost", "log-normal", costs(spread_out)),
    ("cost", "40% cheaper, one in ten far dearer", costs(rarely_dear)),
    ("latency", "log-normal", costs(spread_out)),
    ("latency", "Pareto waits", costs(long_waits)),
]
PLAIN = {
    "a plain gain (45% fixed, 5% broken)": pass_fail(0.45, 0.05),
    "+15 points (20% fixed, 5% broken)": pass_fail(0.2, 0.05),
    "a plain tie (the same scores)": pass_fail(0, 0),
    "a noisy tie (10% fixed, 10% broken)": pass_fail(0.1, 0.1),
}


@dataclass
class Outcome:
    kept: bool
    tested: float
    """The share of the cases, and so of the calls."""


def simulate(world: World, sizes: list[int], decision: Decision, draws: int, look: int = 1):
    groups = [f"group {number}" for number, size in enumerate(sizes) for _ in range(size)]
    cases = {n: Case(str(n), str(n), "", group=group) for n, group in enumerate(groups)}
    design, rng = Design(cases, decision, look), Random(look)

    def confirm() -> Outcome:
        trials = [trial for size in sizes for trial in world(rng, size, sizes)]
        pairs: list[Pair] = []
        for stage, positions in enumerate(design.stages):
            pairs.extend(Pair(groups[n], 1, *trials[n], case=n) for n in positions)
            if ruling := design.rule(stage, lambda check: pairs):
                break
        return Outcome(ruling.verdict == "keep", len(pairs) / len(cases))

    return [confirm() for _ in range(draws)]


def decision_for(objective: str, stop_early: bool) -> Decision:
    # So wide a loss limit that the saving alone decides.
    loss_limit = None if objective == "quality" else 1
    return Decision(objective=objective, loss_limit=loss_limit, stop_early=stop_early)


def kept(outcomes: list[Outcome]) -> float:
    return fmean(outcome.kept for outcome in outcomes)


def main(draws: int) -> None:
    print(f"False keeps in {draws:,} draws: in one stage / with stop_early")
    print(" | ".join(["World", *SHAPES]))
    for objective, name, world in NULLS:
        cells = [
            " / ".join(
                f"{kept(simulate(world, sizes, decision_for(objective, early), draws)):.1%}"
                for early in (False, True)
            )
            for sizes in SHAPES.values()
        ]
        print(" | ".join([f"{objective}: {name}", *cells]), flush=True)

    print("\nOn 200 cases: false keeps at looks 1 to 4, and at any of them")
    for (objective, name, world), early in product([NULLS[0], NULLS[3], NULLS[5]], (False, True)):
        decision = decision_for(objective, early)
        looks = [simulate(world, [1] * 200, decision, draws, look) for look in range(1, 5)]
        at_any = fmean(any(each.kept for each in tries) for tries in zip(*looks, strict=True))
        rates = ", ".join(f"{kept(outcomes):.2%}" for outcomes in looks)
        print(f"{objective}: {name}, stop_early={early}: {rates}; any {at_any:.1%}", flush=True)

    print("\nOn 400 cases: keeps in one stage / with stop_early, and the calls that it makes")
    for name, world in PLAIN.items():
        whole, staged = (
            simulate(world, [1] * 400, decision_for("quality", early), draws)
            for early in (False, True)
        )
        tested = fmean(outcome.tested for outcome in staged)
        print(f"{name}: {kept(whole):.1%} / {kept(staged):.1%}, on {tested:.1%} of the calls")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
