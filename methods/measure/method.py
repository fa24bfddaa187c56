"""`measure`: no search and no candidate. The pipeline scores the baseline alone."""

from collections.abc import Sequence

from methods.core.bundle import Bundle
from methods.core.cases import Case, Split
from methods.framework.lab import Lab
from methods.framework.method import Method, Work


class Measure(Method, frozen=True):
    """Score one version on the held-out cases, with its interval, slices and guardrails."""

    name = "measure"
    baseline_alone = True
    writes = None

    def splits(self) -> tuple[Split, ...]:
        return ("heldout",)

    def work(self, train: Sequence[Case], validation: int) -> Work:
        return Work()

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        return baseline
