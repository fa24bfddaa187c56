"""Heats: methods that search one after another, each within its share of the budget."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING

from labapp.journal.meter import Meter
from methods.core.bundle import Bundle
from methods.core.errors import AssayError, OutOfBudget
from methods.core.spend import FIELD_OF, Spend
from methods.core.steps import record_value
from methods.framework.heats import Cost, Heat, Mark
from methods.framework.method import Method

if TYPE_CHECKING:
    from labapp.engine.lab import RunLab

logger = logging.getLogger(__name__)

Share = Mapping[str, int]
"""For each limit that is set, in the units of a Spend."""


async def equal_share(lab: "RunLab", kept_back: Spend, parts: int) -> Share:
    meter = lab.journal.meter
    taken = meter.spent + meter.set_aside() + kept_back
    left = {limit: max(0, most - taken.of(limit)) for limit, most in meter.limits.amounts.items()}
    share: Share = await record_value(
        lab, "share", parts, {n: each // parts for n, each in left.items()}
    )
    return share


async def run_heat(lab: "RunLab", method: Method, share: Share) -> Heat:
    journal, meter = lab.journal, lab.journal.meter
    # Recorded, so that what a heat spent before a crash still counts against its share.
    start = Spend(**await record_value(lab, "heat/start", None, asdict(meter.spent)))
    # One that has ended is replayed for its claims and figures, and may spend nothing more.
    ended = lab.full_key("heat/end") in journal.history.steps
    ceiling = {limit: 0 if ended else start.of(limit) + amount for limit, amount in share.items()}
    with _up_to(meter, ceiling), lab.caller.without_pausing():
        candidate, ending, reason = await _search(lab, method)
    heat = {
        "method": method.name,
        "ending": ending,
        "reason": reason,
        "candidate": candidate.sha256,
        "score": lab.validations.done[candidate.sha256].mean,
        "spent": _cost(meter.spent - start).model_dump(),
        "marks": [Mark(spent=_cost(spent), score=score).model_dump() for spent, score in lab.marks],
    }
    return Heat.model_validate(await record_value(lab, "heat/end", None, heat))


async def _search(lab: "RunLab", method: Method) -> tuple[Bundle, str, str]:
    try:
        candidate = (await lab.validate("heat/best", await lab.search(method))).bundle
    except OutOfBudget as out:
        candidate, lab.stopped_by = lab.best, out.limit
    except Exception as error:
        # A pause, a lost lease, a full disk or a changed record is about the whole run.
        lab.journal.stop_signal.check()
        if isinstance(error, OSError) or getattr(error, "code", "") == "conflict":
            raise
        if isinstance(error, AssayError):
            return lab.best, "failed", error.message
        logger.exception("%s crashed", method.name)
        return lab.best, "failed", f"It crashed with {error!r}."
    if lab.stopped_by:
        return candidate, "out_of_budget", f"It used up its share of budget.{lab.stopped_by}."
    return candidate, "finished", lab.conclusion


@contextmanager
def _up_to(meter: Meter, ceiling: Share) -> Iterator[None]:
    limits, for_confirmation = meter.limits.amounts, meter.set_aside
    beyond = Spend(**{FIELD_OF[limit]: limits[limit] - most for limit, most in ceiling.items()})
    meter.set_aside = lambda: for_confirmation().at_least(beyond)
    try:
        yield
    finally:
        meter.set_aside = for_confirmation


def _cost(spend: Spend) -> Cost:
    return Cost(calls=spend.calls, tokens=spend.tokens, picodollars=spend.picodollars)
