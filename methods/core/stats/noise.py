"""A/A: what the baseline against itself says about the gain that could be shown."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

from methods.core.stats import interval, power
from methods.core.stats.decision import Decision
from methods.core.stats.pairs import Groups, Pair


class Noise(BaseModel, frozen=True):
    groups: int
    score: float
    """The baseline's mean over both runs. Unknown counts as 0, which overstates the headroom."""
    headroom: float
    noise: float
    """The root mean square of the difference between two runs of one group."""
    difference: float
    lower: float
    upper: float
    unknown: int
    look: int
    heldout_groups: int
    detectable_gain: float | None
    passed: bool

    @property
    def summary(self) -> str:
        gain = self.detectable_gain
        detects = f"a gain of {gain * 100:.1f} points or more" if gain else "no gain"
        return (
            f"The baseline scores {self.score:.1%} on {self.groups} training groups, which leaves "
            f"{self.headroom * 100:.1f} points of headroom; with noise of {self.noise * 100:.1f} "
            f"points, {self.heldout_groups} held-out groups can detect {detects}."
        )


def measure_noise(
    pairs: Sequence[Pair], decision: Decision, look: int, heldout_sizes: Sequence[float]
) -> Noise:
    groups, alpha = Groups(pairs, decision.by_cases), decision.alpha(look)
    differences = groups.means(Pair.difference)
    scores = [score for pair in pairs for score in (pair.baseline, pair.candidate)]
    mean = groups.mean(lambda pair: ((pair.baseline or 0) + (pair.candidate or 0)) / 2)
    square, on_cost = fmean([d * d for d in differences], groups.sizes), decision.saves
    gain = (interval if decision.version < 3 else power).detectable_gain(
        heldout_sizes,
        alpha,
        0 if on_cost else decision.minimum_effect,
        churn=square / decision.repeats,
        pass_fail=set(scores) <= {0, 1, None},
    )
    lower, upper = decision.interval(differences, decision.alpha(1), groups.sizes)
    return Noise(
        groups=len(differences),
        score=mean,
        headroom=1 - mean,
        noise=square**0.5,
        difference=fmean(differences, groups.sizes),
        lower=lower,
        upper=upper,
        unknown=scores.count(None),
        look=look,
        heldout_groups=len(heldout_sizes),
        detectable_gain=gain,
        # A saving needs no room above the baseline.
        passed=on_cost or (gain is not None and gain <= 1 - mean),
    )
