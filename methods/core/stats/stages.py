"""A confirmation in stages: which cases each tests, and whether the verdict is settled after it."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

from methods.core.canonical import digest
from methods.core.cases import Case
from methods.core.stats.decision import Decision
from methods.core.stats.findings import Finding
from methods.core.stats.guardrails import Guardrail, GuardrailReading, is_in_doubt, read_guardrail
from methods.core.stats.pairs import Pair
from methods.core.stats.slices import (
    Slice,
    any_in_doubt,
    compare_parts,
    read_slices,
    slices_as_rated,
)
from methods.core.stats.unseen import Unseen
from methods.core.stats.verdict import FEWEST_GROUPS, Confirmation, Verdict, decide, measure
from methods.core.wording import count

SHARES_OF_ERROR = {2: (0.04, 0.12, 0.28, 0.84), 3: (0.04, 0.08, 0.16, 0.72)}
"""Each stage's part of the look's error, by the rule's version. Today's add up to the whole."""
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
    findings: Sequence[Finding] = ()
    checks: Sequence[Slice] = ()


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
    unseen: Unseen = Unseen()  # noqa: RUF009  It is frozen.

    def alpha(self, stage: int) -> float:
        decision = self.decision
        share = SHARES_OF_ERROR[decision.version][stage] if decision.stop_early else 1
        return decision.alpha(self.look) * share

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

        groups, stages = sorted(positions, key=order), len(SHARES_OF_ERROR[self.decision.version])
        return [[p for group in groups[n::stages] for p in positions[group]] for n in range(stages)]

    def rule(self, stage: int, read: ReadPairs, checks: Mapping[str, int] = {}) -> Ruling | None:
        """What the interval allows after that stage, from 0. None when the next must follow.

        `checks` are the named ones, each with the number of cases that have it.
        """
        decision, alpha = self.decision, self.alpha(stage)
        result = measure(read(SCORE), decision, self.look, alpha)
        left_out = {"set_aside": self.set_aside, "seen_before": len(self.unseen.left_out)}
        result = result.model_copy(update=left_out)
        readings = [read_guardrail(each, read(each.check), decision) for each in self.guardrails]
        parts = compare_parts({name: pairs for name in checks if (pairs := read(name))}, decision)
        ruling = Ruling(*decide(result, decision), result, True, readings, checks=parts)
        if stage == len(self.stages) - 1:
            return ruling
        # Costs have no upper bound, so one untested case could still undo a saving.
        if result.groups < FEWEST_GROUPS or (decision.saves and ruling.verdict == "keep"):
            return None
        # One stage may hold too few of the real cases to show a loss that generated ones outvote.
        if ruling.verdict == "keep" and len({bool(c.generated) for c in self.cases.values()}) > 1:
            return None
        is_open = ruling.verdict == "inconclusive"
        if is_open and not self._keep_is_out_of_reach(result, stage, alpha):
            return None
        if ruling.verdict != "discard" and (
            self._in_doubt(result, read, alpha) or any_in_doubt(parts, checks, decision)
        ):
            return None
        stopped = result.model_copy(update={"stopped_early": True})
        ruling = replace(ruling, confirmation=stopped)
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
        last = normal.inv_cdf(1 - self.alpha(-1))

        def chance(estimate: float, lower: float, bar: float) -> float:
            """Of passing the bar at the last stage, if the rest of the cases are like these."""
            error = max(1e-9, estimate - lower) / normal.inv_cdf(1 - alpha)
            return normal.cdf(((estimate - bar) / error / done**0.5 - last) / (1 - done) ** 0.5)

        chances = [chance(result.difference, result.lower, decision.threshold)]
        if saving := result.saving:
            chances.append(chance(saving.mean, saving.lower, decision.minimum_effect))
        return min(chances) < OUT_OF_REACH

    def _in_doubt(self, result: Confirmation, read: ReadPairs, alpha: float) -> bool:
        decision = self.decision
        sizes = Counter(case.slice for case in self.cases.values() if case.slice)
        if result.unlabelled and any_in_doubt(
            slices_as_rated(read(SCORE), decision), sizes, decision
        ):
            return True
        return any_in_doubt(result.slices, sizes, decision) or any(
            any_in_doubt(read_slices(read(each.check), decision), sizes, decision)
            if each.each_slice
            else is_in_doubt(each, read(each.check), decision, alpha)
            for each in self.guardrails
        )
