"""What a run has used, summed from its calls."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import astuple, dataclass

from django.db.models import Count, Sum

from labapp.journal.models import Call, Step
from methods.core.spend import Spend


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    """As providers reported them. Reservations are under `unknown_tokens`."""
    output_tokens: int = 0
    picodollars: int = 0
    """Unknown calls included."""
    unknown_calls: int = 0
    unknown_tokens: int = 0
    unknown_picodollars: int = 0
    unsettled_calls: int = 0
    """Those of the unknown calls that are in flight, or were when a worker died."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(int.__add__, astuple(self), astuple(other)))

    @property
    def spend(self) -> Spend:
        tokens = self.input_tokens + self.output_tokens + self.unknown_tokens
        return Spend(self.calls, tokens, self.picodollars)


def usage_by_role(run_id: str) -> Mapping[str, Usage]:
    roles: dict[str, Usage] = defaultdict(Usage)
    sums = (
        Call.objects.filter(run_id=run_id)
        .values_list("role", "state")
        .annotate(Count("id"), Sum("input_tokens"), Sum("output_tokens"), Sum("picodollars"))
    )
    for role, state, *amounts in sums:
        calls, read, written, price = map(int, amounts)
        if state in (Call.State.MEASURED, Call.State.REJECTED):
            roles[role] += Usage(calls, read, written, price)
        else:
            unsettled = calls if state == Call.State.RESERVED else 0
            roles[role] += Usage(calls, 0, 0, price, calls, read + written, price, unsettled)
    return dict(roles)


def tool_calls(run_id: str) -> int:
    return Step.objects.filter(run_id=run_id).aggregate(n=Sum("tool_calls"))["n"] or 0
