"""Heats: methods that search one after another, each within its share of the budget."""

import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import asdict, replace

from labapp.base.artifacts import store
from labapp.engine.lab import RunLab
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.errors import AssayError, OutOfBudget
from methods.core.framework.heats import Cost, Heat, Mark
from methods.core.framework.method import Method
from methods.core.spend import FIELD_OF, Spend
from methods.core.steps import record_value

logger = logging.getLogger(__name__)

Share = Mapping[str, int]
"""For each limit that is set, in the units of a Spend."""


class RacingLab(RunLab):
    async def heats(self, methods: Sequence[Method]) -> AsyncIterator[tuple[Heat, Bundle]]:
        self._held_back = Spend()  # Each heat holds back its own.
        share = await self._equal_share(len(methods))
        self.report("share", share)
        for method in methods:
            experiment = replace(self._experiment, method=method)
            lab = HeatLab(
                experiment, self, self._evaluator, self._forecast, self.ledger, self._live
            )
            lab.prefix, lab._label = f"{self.prefix}{method.name}/", f"{method.name}: "
            lab.validations = self.validations
            heat = await lab.run(method, share)
            self.validations.forget_unfinished()
            yield heat, store.get_bundle(heat.candidate)

    async def _equal_share(self, parts: int) -> Share:
        meter = self.journal.meter
        taken = meter.committed + self._forecast.growth(self._experiment.work.added_bytes)
        left = {n: max(0, most - taken.of(n)) // parts for n, most in meter.limits.amounts.items()}
        share: Share = await record_value(self, "share", parts, left)
        return share


class HeatLab(RunLab):
    _stopped_by = ""
    """The limit that the method has met."""

    def report(self, name: str, value: Json) -> None:
        if name == "search_stopped_by":
            self._stopped_by = value  # The end of a heat is not the end of the search.
        else:
            super().report(name, value)

    async def run(self, method: Method, share: Share) -> Heat:
        meter, limits = self.journal.meter, self.journal.meter.limits.amounts
        # Recorded, so that what a heat spent before a crash still counts against its share.
        start = Spend(**await record_value(self, "heat/start", None, asdict(meter.spent)))
        # One that has ended is replayed for its claims and figures, and may spend nothing more.
        ended = self.full_key("heat/end") in self.journal.history.steps
        ceiling = {
            limit: 0 if ended else start.of(limit) + amount for limit, amount in share.items()
        }
        beyond = Spend(**{FIELD_OF[limit]: limits[limit] - most for limit, most in ceiling.items()})
        with meter.holding_back(beyond.at_least), self.caller.without_pausing():
            candidate, ending, reason = await self._search_to_an_end(method)
        heat = {
            "method": method.name,
            "ending": ending,
            "reason": reason,
            "candidate": candidate.sha256,
            "score": self.validations.done[candidate.sha256].mean,
            "spent": _cost(meter.spent - start).model_dump(),
            "marks": [
                Mark(spent=_cost(spent), score=score).model_dump() for spent, score in self.marks
            ],
        }
        return Heat.model_validate(await record_value(self, "heat/end", None, heat))

    async def _search_to_an_end(self, method: Method) -> tuple[Bundle, str, str]:
        try:
            candidate = (await self.validate("heat/best", await self.search(method))).bundle
        except OutOfBudget as out:
            candidate, self._stopped_by = self.best, out.limit
        except Exception as error:
            # A pause, a lost lease, a full disk or a changed record is about the whole run.
            self.journal.stop_signal.check()
            if isinstance(error, OSError) or getattr(error, "code", "") == "conflict":
                raise
            if isinstance(error, AssayError):
                return self.best, "failed", error.message
            logger.exception("%s crashed", method.name)
            return self.best, "failed", f"It crashed with {error!r}."
        if self._stopped_by:
            return candidate, "out_of_budget", f"It used up its share of budget.{self._stopped_by}."
        return candidate, "finished", self.conclusion


def _cost(spend: Spend) -> Cost:
    return Cost(calls=spend.calls, tokens=spend.tokens, picodollars=spend.picodollars)
