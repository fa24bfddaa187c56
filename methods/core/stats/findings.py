"""Findings: all that speaks against a candidate, and the verdict that is left after them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, computed_field

from methods.core.stats.decision import Decision
from methods.core.stats.guardrails import Guardrail, GuardrailReading
from methods.core.stats.pairs import Pair
from methods.core.stats.power import smallest_loss_limit
from methods.core.stats.saving import MOST_UNSEEN
from methods.core.stats.slices import Slice, chance_of_loss, slices_as_rated
from methods.core.stats.unseen import Unseen
from methods.core.stats.verdict import Confirmation, Verdict, decide, points
from methods.core.wording import first_few

Effect = Literal["none", "inconclusive", "discard", "invalid"]
Code = Literal[
    "guardrail_broken",
    "guardrail_open",
    "slice_worse",
    "check_worse",
    "slice_may_be_worse",
    "check_may_be_worse",
    "loss_unknown",
    "rows_opened",
    "rows_removed",
    "rows_unpaired",
    "rows_failed",
    "cut_off",
    "over_limit",
    "conversation_lost",
    "actions_unseen",
    "tool_unknown",
    "cost_unseen",
    "too_few_for_saving",
    "gateway_unused",
    "saving_not_billed",
    "baseline_too_low",
    "one_sided",
    "mixed_models",
    "instructions_unread",
    "instrument_failed",
    "candidate_refused",
    "unsealed",
    "judge_uncertified",
    "method_objects",
    "rescored",
    "gain_is_format",
    "control_as_good",
    "copies_training_case",
    "generated_cases",
]
HARMS: set[Code] = {
    *("slice_worse", "check_worse", "slice_may_be_worse", "check_may_be_worse", "loss_unknown")
}
"""These fail every gate."""
NOT_PROOF: set[Code] = {"unsealed", "judge_uncertified", "method_objects"}
"""These leave the verdict as it is, and say that the run was not set up to prove it."""
SEVERITY = ("keep", "none", "inconclusive", "discard", "invalid")


class Finding(BaseModel, frozen=True):
    code: Code
    message: str
    effect: Effect = "none"
    """The best verdict that the run can still have."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def blocks_approval(self) -> bool:
        return self.effect != "none" or self.code in NOT_PROOF

    @property
    def severity(self) -> int:
        return SEVERITY.index(self.effect) + self.blocks_approval

    @property
    def label(self) -> str:
        if self.effect == "none":
            return "Not proof" if self.blocks_approval else "Note"
        return self.effect.capitalize()

    def __str__(self) -> str:
        return f"{self.label}: {self.message}"


def verdict_after(verdict: Verdict, findings: Sequence[Finding]) -> Verdict:
    effects = [each.effect for each in findings if each.effect != "none"]
    return max([verdict, *effects], key=SEVERITY.index)


def of_guardrails(readings: Sequence[GuardrailReading]) -> Iterator[Finding]:
    if broken := "; ".join(str(each) for each in readings if each.status == "broken"):
        message = f"The candidate breaks a guardrail: {broken}."
        yield Finding(code="guardrail_broken", message=message, effect="discard")
    if unsure := ", ".join(each.check for each in readings if each.status == "unknown"):
        message = f"Unknown scores leave a guardrail open: {unsure}."
        yield Finding(code="guardrail_open", message=message, effect="inconclusive")


def of_losses(
    kind: Literal["slice", "check"],
    parts: Sequence[Slice],
    decision: Decision,
    guardrails: Sequence[Guardrail],
) -> Iterator[Finding]:
    """Slices or checks that fell by more than the protocol allows."""
    margins = {(g.slice if kind == "slice" else g.check): g.margin for g in guardrails if g.margin}
    usual = decision.loss_limit or 0
    fallen = [each for each in parts if round(-each.gain - margins.get(each.name, usual), 9) > 0]
    if worse := [str(each) for each in fallen if each.worse]:
        yield Finding(
            code="slice_worse" if kind == "slice" else "check_worse",
            message=f"A {kind} is worse beyond chance: {first_few(worse, 5, '; ')}.",
            effect="discard",
        )
    if likely := [str(each) for each in fallen if not each.worse and _collapsed(each, decision)]:
        yield Finding(
            code="slice_may_be_worse" if kind == "slice" else "check_may_be_worse",
            message=f"A {kind} lost half of its score or more: {first_few(likely, 5, '; ')}. "
            "More such cases would tell whether that is chance.",
            effect="inconclusive",
        )


def of_unlabelled_slices(
    pairs: Sequence[Pair], result: Confirmation, decision: Decision
) -> Iterator[Finding]:
    """A sample has few labels in a small slice, so a loss that the judge sees there stays open."""
    if not result.unlabelled:
        return
    at_worst = [replace(p, baseline=p.scores(0)[0], candidate=p.scores(0)[1]) for p in pairs]
    settled = {each.name for each in result.slices if each.worse or each.fixed > each.broken}
    if doubted := [
        str(each.model_copy(update={"baseline": None}))
        for each in slices_as_rated(at_worst, decision)
        if each.name not in settled
        and -each.gain > (decision.loss_limit or 0)
        and (each.worse or _collapsed(each, decision))
    ]:
        yield Finding(
            code="slice_may_be_worse",
            message=f"With the judge's ratings, a slice is worse: {first_few(doubted, 5, '; ')}. "
            "Too few of its pairs have a label to tell. A larger `sample` would have more.",
            effect="inconclusive",
        )


def _collapsed(part: Slice, decision: Decision) -> bool:
    """A small class can be lost whole, and still not be beyond chance among many slices."""
    halved = -part.gain >= (1 if part.baseline is None else part.baseline) / 2
    return halved and chance_of_loss(part.broken, part.fixed) <= decision.error


def of_seen_rows(result: Confirmation, decision: Decision, unseen: Unseen) -> Iterator[Finding]:
    verdict = decide(result, decision)[0]
    if result.plain:
        plainly = decide(result.model_copy(update=dict(result.plain)), decision)[0]
        counted_in_full = f"Counted in full, the difference is {points(result.plain.difference)}."
        yield Finding(
            code="rows_opened",
            message=" ".join([*unseen.discounts(), counted_in_full]),
            effect="none" if plainly == verdict else "inconclusive",
        )
    if unseen.removed:
        effect: Effect = "inconclusive" if verdict == "keep" else "none"
        yield Finding(code="rows_removed", message=unseen.removal, effect=effect)


def of_sample_size(sizes: Sequence[float], decision: Decision, alpha: float) -> Iterator[Finding]:
    """Every tested case may be cheaper, while a kind that none is like undoes the saving."""
    if not decision.saves or decision.version < 3:
        return
    if smallest_loss_limit(sizes, alpha) > MOST_UNSEEN:
        enough = math.ceil(math.log(alpha, 1 - MOST_UNSEEN))
        yield Finding(
            code="too_few_for_saving",
            message=f"These cases could miss expensive requests that make up {MOST_UNSEEN:.0%} of "
            f"your traffic. A saving needs {enough} independent cases, or more in uneven groups.",
            effect="inconclusive",
        )
