"""What runs agree on through the database. Each function runs inside a run's transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models.functions import Now

from labapp.catalog.models import LanguageModel
from labapp.limits.caps import Ceiling
from labapp.limits.models import ConcurrencyShare, RateLimit, total
from labapp.runs.models import HELD, Run

TURN = timedelta(seconds=2)
"""How long a run keeps a slot, when there are more runs than slots."""


@dataclass(frozen=True)
class GrantedSlots:
    model: LanguageModel
    """As it is registered now, so that a changed limit holds for runs under way."""
    slots: int
    closed_seconds: float


def fair_shares(slots: int, demands: Sequence[int]) -> list[int]:
    """One slot at a time to each that wants more, earliest first; then the spare ones to all."""
    shares = [0] * len(demands)
    while slots:
        wanting = [n for n, demand in enumerate(demands) if shares[n] < demand]
        for n in (wanting or range(len(demands)))[:slots]:
            shares[n], slots = shares[n] + 1, slots - 1
    return shares


def renew_share(run_id: str, model: LanguageModel, occupied: int, wanted: int) -> GrantedSlots:
    """`occupied` is the most that the run may have in flight until it hears these terms."""
    model = LanguageModel.objects.filter(id=model.id).first() or model
    limit, now = _rate_limit(model.identity)
    own, _ = ConcurrencyShare.objects.get_or_create(run_id=run_id, model=model.identity)
    before, own.wanted = (own.held, own.wanted), wanted
    slots = _slots_for(own, model.concurrency, now)
    if slots > own.held:
        _lock()  # Only to take more, so that runs which keep their shares never wait for another.
        slots = _slots_for(own, model.concurrency, now)
    if slots and not occupied:
        own.served = now
    own.held = max(slots, occupied)
    if (own.held, own.wanted) != before:
        own.save()
    return GrantedSlots(model, slots, ((limit.closed_until or now) - now).total_seconds())


def _slots_for(own: ConcurrencyShare, concurrency: int, now: datetime) -> int:
    live = ConcurrencyShare.objects.filter(model=own.model, run__in=Run.objects.filter(HELD))
    others = list(live.exclude(id=own.id))

    def place(each: ConcurrencyShare) -> tuple[bool, float, int]:
        on_its_turn = each.held and each.served and now - each.served < TURN
        return not on_its_turn, each.served.timestamp() if each.served else 0, each.id

    line = sorted([own, *others], key=place)
    due = fair_shares(concurrency, [each.wanted for each in line])[line.index(own)]
    return max(0, min(due, concurrency - sum(each.held for each in others)))


def book_start(model: str, seconds_apart: float, only_now: bool = False) -> float:
    """Take the next of the evenly spaced starts, and give the seconds until it.

    With `only_now`, a start that must be waited for is not taken.
    """
    limit, now = _locked(model)
    start = max(filter(None, [now, limit.next_start, limit.closed_until]))
    if start == now or not only_now:
        limit.next_start = start + timedelta(seconds=seconds_apart)
        limit.save()
    return (start - now).total_seconds()


def allow_next_start(model: str, seconds: float) -> None:
    limit, now = _locked(model)
    limit.next_start = now + timedelta(seconds=seconds)
    limit.save()


def close_for(model: str, seconds: float) -> None:
    limit, now = _locked(model)
    limit.closed_until = max(limit.closed_until or now, now + timedelta(seconds=seconds))
    limit.save()


def month_so_far(ceiling: Ceiling, month: str) -> tuple[int, int]:
    """The picodollars charged, and those of them that live runs may yet get back."""
    _lock()
    charges = ceiling.charges(month)
    live = charges.filter(run_id__in=Run.objects.filter(HELD).values("id"))
    return total(charges), total(live, "in_flight")


def _rate_limit(model: str) -> tuple[RateLimit, datetime]:
    if limit := RateLimit.objects.annotate(now=Now()).filter(model=model).first():
        return limit, limit.now
    RateLimit.objects.get_or_create(model=model)
    return _rate_limit(model)


def _locked(model: str) -> tuple[RateLimit, datetime]:
    _rate_limit(model)  # A row that does not exist yet cannot be locked.
    _lock()
    return _rate_limit(model)


def _lock() -> None:
    # Every model's, in one order, since one transaction may go on to need another's.
    list(RateLimit.objects.select_for_update().order_by("model").values_list("model"))
