"""A verdict for someone who has five seconds and no glossary. The exact reason is the run's own."""

from dataclasses import dataclass

from methods.core.stats.decision import Decision
from methods.core.stats.findings import Finding
from methods.core.stats.saving import LEAST
from methods.core.stats.verdict import Confirmation, decide, points

LOWERED = {
    "discard": "Do not use the new version.",
    "inconclusive": "It is not yet clear that the new version should be used.",
    "invalid": "This test went wrong, so it shows nothing.",
}


@dataclass(frozen=True)
class PlainWords:
    verdict: str
    result: Confirmation
    decision: Decision
    findings: list[Finding]

    @property
    def headline(self) -> str:
        result, decision, gain = self.result, self.decision, self._gain
        has_objection = any(each.effect == self.verdict for each in self.findings)
        if self.verdict == "keep":
            if self.objections or not result.sealed:
                return f"The new version looks {gain}, but this run is no proof."
            return f"The new version is {gain}{', and good enough' if decision.saves else ''}."
        if has_objection or decide(result, decision)[0] != self.verdict:
            return LOWERED[self.verdict]
        if self.verdict == "inconclusive":
            both = f"{gain} and good enough" if decision.saves else gain
            return f"These cases cannot tell whether the new version is {both}."
        if result.upper < min(0, decision.threshold):
            return "The new version is worse."
        if result.saving and result.saving.upper < 0:
            return f"The new version {'is slower' if self._is_time else 'costs more'}."
        return f"The new version is not {gain}{' by enough' if decision.minimum_effect else ''}."

    @property
    def objections(self) -> list[Finding]:
        return [each for each in self.findings if each.blocks_approval]

    @property
    def remarks(self) -> list[Finding]:
        return [each for each in self.findings if not each.blocks_approval]

    @property
    def saving(self) -> str:
        if not (saving := self.result.saving):
            return ""
        return f"In use, it {'takes' if self._is_time else 'costs'} {self._amount(saving.mean)}."

    @property
    def certainty(self) -> str:
        result = self.result
        said = (
            f"With {self.decision.confidence * 100:g}% confidence, the true change in score is "
            f"between {points(result.lower)} and {points(result.upper)} percentage points."
        )
        if not (saving := result.saving):
            return said
        verb, best = "takes" if self._is_time else "costs", self._amount(saving.upper)
        if saving.lower <= LEAST:
            return f"{said} At best it {verb} {best}, and the worst is unknown."
        return f"{said} At best it {verb} {best}, and at worst {self._amount(saving.lower)}."

    @property
    def _is_time(self) -> bool:
        return self.decision.objective == "latency"

    @property
    def _gain(self) -> str:
        return "faster" if self._is_time else "cheaper" if self.decision.saves else "better"

    def _amount(self, saved: float) -> str:
        if saved <= -1:
            return f"{1 - saved:,.1f} times as {'long' if self._is_time else 'much'}"
        return f"{abs(saved):.0%} {'more' if saved < 0 else 'less'}{' time' * self._is_time}"
