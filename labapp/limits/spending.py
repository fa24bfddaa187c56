"""What was spent, from the charges, which outlive their runs."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from django.db.models import Sum

from labapp.catalog.models import LanguageModel
from labapp.limits.models import Charge, RunModel
from methods.core.errors import AssayError
from methods.core.spend import dollars

PARTS = ("month", "person", "model")
NOBODY = "command line"


@dataclass(frozen=True)
class Line:
    month: str
    person: str
    model: str
    picodollars: int


def lines(month: str = "") -> list[Line]:
    """One for each month, person and model. With no month given, of all months."""
    if month and not re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", month, re.ASCII):
        raise AssayError("Give the month as 2026-01.")
    charges = Charge.objects.filter(month=month) if month else Charge.objects.all()
    names = dict(LanguageModel.objects.values_list("identity", "name"))
    sums = Counter[tuple[str, str, str]]()
    rows = charges.values_list("month", "person__username", "model", "model_name")
    for when, person, model, former_name, spent in rows.annotate(Sum("picodollars")):
        sums[when, person or NOBODY, names.get(model, former_name or model)] += int(spent)
    return [Line(*key, spent) for key, spent in sorted(sums.items()) if spent]


def all_priced() -> bool:
    """False once a run has used a model that has no prices, so that a total may be too low."""
    used = LanguageModel.objects.filter(id__in=RunModel.objects.values("model"))
    return all(model.spec().priced for model in used)


def summed(found: Sequence[Line], by: str) -> list[tuple[str, int]]:
    """Months from the newest, and people or models from the dearest."""
    if by not in PARTS:
        raise AssayError(f"Spend is summed by {', '.join(PARTS)}.")
    sums = Counter[str]()
    for line in found:
        sums[getattr(line, by)] += line.picodollars
    return sorted(sums.items(), reverse=True) if by == "month" else sums.most_common()


class SpendObject(TypedDict):
    """The same as `assay spend --json`. Each row has `usd`, and the key that `by` names."""

    by: str
    rows: list[dict[str, str]]
    usd: str


def spend_object(found: Sequence[Line], by: str) -> SpendObject:
    rows = [{by: name, "usd": dollars(spent)} for name, spent in summed(found, by)]
    return {"by": by, "rows": rows, "usd": dollars(sum(line.picodollars for line in found))}
