"""`measure`: no search and no candidate. The pipeline scores the baseline alone."""

from collections.abc import Sequence

from methods.core.bundle import Bundle
from methods.core.cases import Case, Split
from methods.core.framework.lab import Lab
from methods.core.framework.method import Method, Work
from methods.core.framework.optional import MeasuresAlone


class Measure(Method, MeasuresAlone, frozen=True):
    """Score one version on the held-out cases, with its interval, slices and guardrails."""

    name = "measure"
    writes = None

    def splits(self) -> tuple[Split, ...]:
        return ("heldout",)

    def work(self, train: Sequence[Case], validation: int) -> Work:
        return Work()

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        return baseline
