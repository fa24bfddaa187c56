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
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.errors import AssayError, OutOfBudget
from methods.core.framework.lab import Lab
from methods.core.framework.method import Method, Work
from methods.core.framework.optional import AimsToSave
from methods.core.framework.task_reports import MeasuresRules, Worths
from methods.core.rendering.rules import parts_of
from methods.trim.results import TrimReport
from methods.trim.search import OutOfTests, RepeatsOnly, Search

MOST_PARTS = 1000


class Trim(Method, AimsToSave, MeasuresRules, frozen=True):
    """Find the rules that can go with no loss, and prove that the shorter text costs less."""

    title = "Shorten the prompt"
    name = "trim"
    version = 2
    report_type = TrimReport

    cases: int = Field(100, ge=1)
    """The most training cases that each test runs."""
    tests: int = Field(40, ge=1, le=2000)
    """The most shorter versions to try."""
    keep_untested: bool = True
    """Keep the rules that no case was seen to exercise. If false, all go that show no loss."""

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        parts = parts_of(baseline)
        if not any(part.is_rule for part in parts):
            raise AssayError("trim finds no rule in the baseline: it needs a prompt of prose.")
        if len(parts) > MOST_PARTS:
            raise AssayError(f"The baseline has {len(parts):,} parts; the limit is {MOST_PARTS:,}.")

    def work(self, train: Sequence[Case], validation: int) -> Work:
        return Work(trials=(1 + self.tests) * min(self.cases, len(train)) + 2 * validation)

    @classmethod
    def worths(cls, metrics: Mapping[str, Json]) -> Worths:
        found = TrimReport.model_validate(metrics).trim
        # No loss without a rule that no case exercised is no measure of it.
        return {
            (each.path, each.text.strip()): each.worth
            for each in (found.parts if found else ())
            if each.worth and each.status != "untested"
        }

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        start = await lab.validate("baseline", baseline, note="Baseline")
        cases = random.Random(lab.seed).sample(list(lab.train), min(self.cases, len(lab.train)))
        kind = RepeatsOnly if self.keep_untested else Search
        search, too_low = kind(lab, baseline, cases, self.tests), ""
        try:
            with suppress(OutOfTests):
                await search.begin()
                too_low = await search.why_no_loss_could_show(start)
                if not too_low and (rules := search.among("not_reached")):
                    await search.remove(rules)
                await search.name_twins()
        except OutOfBudget as out:
            # Let pass, this would confirm the best score, and not the shortest text.
            lab.report("search_stopped_by", out.limit)
        search.settle()
        candidate = await search.validated(start)
        search.report()
        if not search.removals:
            lab.conclude(too_low or "No rule was found that can safely go.")
        return candidate
