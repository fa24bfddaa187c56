"""Which of several conditions goes on to the held-out cases."""

from collections.abc import Mapping

from methods.framework.lab import Validation
from methods.stats.decision import Decision


def most_promising(
    baseline: Validation, others: Mapping[str, Validation], decision: Decision
) -> str:
    """For a saving, the cheapest that is good enough. Otherwise the one that scores best."""

    def cost(name: str) -> float:
        return _cost(others[name], decision)

    if not decision.saves:
        return max(others, key=lambda name: (others[name].mean, -cost(name)))
    saving = [name for name in others if cost(name) < _cost(baseline, decision)] or list(others)
    # Half of the loss limit is left for the confirmation's uncertainty.
    least = baseline.mean + decision.threshold / 2
    if good := [name for name in saving if round(others[name].mean - least, 9) >= 0]:
        return min(good, key=lambda name: (cost(name), -others[name].mean))
    return max(saving, key=lambda name: (others[name].mean, -cost(name)))


def _cost(validation: Validation, decision: Decision) -> float:
    cost = validation.cost
    if decision.objective == "latency":
        return cost.milliseconds
    return cost.picodollars if cost.picodollars or validation.bundle.model else cost.tokens
