"""`trim`: take out the rules that do nothing.

It tests groups and halves those that fail, after Dorfman, "The Detection of Defective Members of
Large Populations" (1943), and Zeller and Hildebrandt, "Simplifying and Isolating Failure-Inducing
Input" (2002).
"""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pydantic import Field

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.errors import AssayError, OutOfBudget
from methods.framework.lab import Lab
from methods.framework.method import Method, Metrics, Work
from methods.trim.findings import Finding, summary
from methods.trim.parts import parts_of
from methods.trim.search import OutOfTests, Search

MOST_PARTS = 1000


class Trim(Method, frozen=True):
    """Find the rules that can go with no loss, and prove that the shorter text costs less."""

    name = "trim"
    aims_to_save = True

    cases: int = Field(100, ge=1)
    """The most training cases that each test runs."""
    tests: int = Field(40, ge=1, le=2000)
    """The most shorter versions to try."""
    keep_untested: bool = False
    """Keep the rules that no case seems to exercise."""

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        parts = parts_of(baseline)
        if all(part.level or part.frames for part in parts):
            raise AssayError("trim finds no rule in the baseline: it needs a prompt of prose.")
        if len(parts) > MOST_PARTS:
            raise AssayError(f"The baseline has {len(parts):,} parts; the limit is {MOST_PARTS:,}.")

    def work(self, train: Sequence[Case], validation: int) -> Work:
        return Work(trials=(1 + self.tests) * min(self.cases, len(train)) + 2 * validation)

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        start = await lab.validate("baseline", baseline, note="Baseline")
        cases = random.Random(lab.seed).sample(list(lab.train), min(self.cases, len(lab.train)))
        search = Search(lab, baseline, cases, self.tests)
        for each in search.findings:
            if self.keep_untested and each.status == "not_reached" and not each.cases:
                each.status = "untested"
        try:
            with suppress(OutOfTests):
                await search.begin()
                if rules := search.among("not_reached"):
                    await search.remove(rules)
                await search.name_twins()
        except OutOfBudget as out:
            # Let pass, this would confirm the best score, and not the shortest text.
            lab.report("search_stopped_by", out.limit)
        candidate = await search.validated(start)
        search.report()
        if not search.removals:
            lab.conclude("No rule was found that can go without a loss.")
        return candidate

    @classmethod
    def notes(cls, metrics: Metrics) -> list[str]:
        found = metrics.get("trim")
        return [summary([Finding(**each) for each in found["parts"]])] if found else []
