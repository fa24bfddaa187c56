"""A confirmation in stages: which cases each tests, and whether the verdict is settled after it."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

from methods.core.canonical import digest
from methods.core.cases import Case
from methods.core.wording import count
from methods.stats.guardrails import Guardrail, GuardrailReading, is_in_doubt, read_guardrail
from methods.stats.pairs import Pair
from methods.stats.slices import any_in_doubt, read_slices
from methods.stats.verdict import FEWEST_GROUPS, Confirmation, Decision, Verdict, decide, measure

SHARES_OF_ERROR = (0.04, 0.12, 0.28, 0.84)
"""Each stage's part of the look's error. They overlap, and so together stay within it."""
OUT_OF_REACH = 0.05
"""From halfway, a confirmation stops when its chance of still reaching keep is below this."""

SCORE = "score"
ReadPairs = Callable[[str], Sequence[Pair]]
"""The pairs of the stages so far, on the score or on a guardrail's check."""


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict | None
    reason: str
    confirmation: Confirmation | None = None
    statistical: bool = False
    """Whether the interval gave the verdict, rather than a broken rule or instrument."""
    guardrails: Sequence[GuardrailReading] = ()


@dataclass(frozen=True)
class Design:
    """All that is fixed before the first held-out reply."""

    cases: Mapping[int, Case]
    """Those to test, by position, each with its slice."""
    decision: Decision
    look: int = 1
    seed: int = 1
    guardrails: Sequence[Guardrail] = ()
    set_aside: int = 0

    @cached_property
    def stages(self) -> list[list[int]]:
        """The positions in each stage. No group is divided."""
        if not self.decision.stop_early:
            return [list(self.cases)]
        positions = defaultdict(list)
        for position, case in self.cases.items():
            positions[case.group].append(position)

        def order(group: str) -> tuple[float, str]:
            # Dealt out by size, or a stage could stop before meeting the groups that count most.
            weight = math.fsum(self.cases[position].weight for position in positions[group])
            return -weight, digest([self.seed, group])

        groups, stages = sorted(positions, key=order), len(SHARES_OF_ERROR)
        return [[p for group in groups[n::stages] for p in positions[group]] for n in range(stages)]

    def rule(self, stage: int, read: ReadPairs) -> Ruling | None:
        """The ruling once that stage is done, counting from 0. None when the next must follow."""
        decision = self.decision
        alpha = decision.alpha(self.look) * (SHARES_OF_ERROR[stage] if decision.stop_early else 1)
        result = measure(read(SCORE), decision, self.look, alpha)
        result = result.model_copy(update={"set_aside": self.set_aside})
        readings = [read_guardrail(each, read(each.check), decision) for each in self.guardrails]
        ruling = Ruling(*decide(result, decision), result, True, readings)
        if stage == len(self.stages) - 1:
            return _guard(ruling)
        # Costs have no upper bound, so one untested case could still undo a saving.
        if result.groups < FEWEST_GROUPS or (decision.saves and ruling.verdict == "keep"):
            return None
        is_open = ruling.verdict == "inconclusive"
        if is_open and not self._keep_is_out_of_reach(result, stage, alpha):
            return None
        if ruling.verdict != "discard" and self._in_doubt(result, read, alpha):
            return None
        stopped = result.model_copy(update={"stopped_early": True})
        ruling = _guard(replace(ruling, confirmation=stopped))
        why = f"It stopped early, after {result.cases:,} of {count(len(self.cases), 'case')}"
        if ruling.verdict == "keep":
            why += ", so the gain is likely to be overstated"
        elif ruling.verdict == "inconclusive":
            why += ", since the rest were unlikely to lead to keep"
        return replace(ruling, reason=f"{ruling.reason} {why}.")

    def _keep_is_out_of_reach(self, result: Confirmation, stage: int, alpha: float) -> bool:
        done, decision, normal = (stage + 1) / len(self.stages), self.decision, NormalDist()
        loss_is_open = decision.loss_limit is not None and result.lower < -decision.loss_limit
        # A build that gates on the loss limit needs the narrowest interval.
        if done < 0.5 or (loss_is_open and not decision.saves):
            return False
        last = normal.inv_cdf(1 - decision.alpha(self.look) * SHARES_OF_ERROR[-1])

        def chance(estimate: float, lower: float, bar: float) -> float:
            """Of passing the bar at the last stage, if the rest of the cases are like these."""
            error = max(1e-9, estimate - lower) / normal.inv_cdf(1 - alpha)
            return normal.cdf(((estimate - bar) / error / done**0.5 - last) / (1 - done) ** 0.5)

        chances = [chance(result.difference, result.lower, decision.threshold)]
        if saving := result.saving:
            chances.append(chance(saving.mean, saving.lower, decision.minimum_effect))
        return min(chances) < OUT_OF_REACH

    def _in_doubt(self, result: Confirmation, read: ReadPairs, alpha: float) -> bool:
        error = 1 - self.decision.confidence
        sizes = Counter(case.slice for case in self.cases.values() if case.slice)
        return any_in_doubt(result.slices, sizes, error) or any(
            any_in_doubt(read_slices(read(each.check), error), sizes, error)
            if each.each_slice
            else is_in_doubt(each, read(each.check), self.decision, alpha)
            for each in self.guardrails
        )


def _guard(ruling: Ruling) -> Ruling:
    if broken := "; ".join(str(each) for each in ruling.guardrails if each.status == "broken"):
        reason = f"The candidate breaks a guardrail: {broken}."
        return replace(ruling, verdict="discard", reason=reason, statistical=False)
    unsure = ", ".join(each.check for each in ruling.guardrails if each.status == "unknown")
    if unsure and ruling.verdict == "keep":
        reason = f"The candidate is ahead, but unknown scores leave a guardrail open: {unsure}."
        return replace(ruling, verdict="inconclusive", reason=reason, statistical=False)
    return ruling
