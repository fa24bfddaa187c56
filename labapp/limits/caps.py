"""Monthly caps in dollars: a model's, a person's and the team's."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet

from labapp.base.audit.models import log, subject_of
from labapp.base.lookup import as_refusal
from labapp.catalog.models import LanguageModel
from labapp.dialects.spec import ModelSpec
from labapp.limits.models import Cap, Charge, this_month, total
from methods.core.errors import AssayError
from methods.core.spend import PICO, in_money, money


@dataclass(frozen=True)
class Ceiling:
    """A cap of any kind, with the charges that count towards it."""

    whose: str
    usd: Decimal
    covers: Q
    command: str
    """That raises it."""

    @property
    def picodollars(self) -> int:
        return int(self.usd * PICO)

    def charges(self, month: str) -> QuerySet[Charge]:
        return Charge.objects.filter(self.covers, month=month)

    @property
    def spent(self) -> int:
        return total(self.charges(this_month()))


def of_model(model: LanguageModel) -> list[Ceiling]:
    if model.monthly_usd is None:
        return []
    command = f"assay model edit {model.name} --monthly-usd USD"
    return [Ceiling(model.name, model.monthly_usd, Q(model=model.identity), command)]


def ceiling_of(cap: Cap) -> Ceiling:
    if not cap.person:
        return Ceiling("The team", cap.monthly_usd, Q(), "assay cap USD")
    name = cap.person.username
    return Ceiling(name, cap.monthly_usd, Q(person=cap.person_id), f"assay cap USD --user {name}")


def over_person(person_id: int | None) -> list[Ceiling]:
    """The team's, and their own. A run with no author has only the team's."""
    caps = Cap.objects.filter(Q(person=None) | Q(person=person_id)).select_related("person")
    return list(map(ceiling_of, caps))


@transaction.atomic
def set_cap(person: User | None, usd: str | None, by: User | None) -> None:
    """With no person, it is the team's. With no amount, there is none."""
    cap = Cap.objects.filter(person=person).first() or Cap(person=person)
    old = cap.monthly_usd if cap.pk else None
    if usd is None:
        Cap.objects.filter(person=person).delete()
    else:
        cap.monthly_usd = usd
        with as_refusal():
            cap.full_clean()
        cap.save()
    if old != (new := None if usd is None else cap.monthly_usd):
        shown = ("none" if amount is None else f"{amount:.2f}" for amount in (old, new))
        subject = subject_of(person) if person else "the team"
        log(by, "changed", subject, "monthly_usd, from {} to {}".format(*shown))


def why_uncounted(model: LanguageModel, spec: ModelSpec, caps: Sequence[Ceiling]) -> str:
    """Why a model may not be called under these caps. Empty if it may.

    A Python function is let through: it runs in its owner's program, and can be given no prices.
    """
    if not caps or spec.priced or model.kind == "function":
        return ""
    return (
        f"{caps[0].whose} has a monthly cap, which cannot count {model.name}: it has no prices for "
        f"this run. Set both (0 if it is free) with `assay model edit {model.name} --input-price "
        "USD --output-price USD`, and start a new run. Or lift the cap, and resume."
    )


def cap_warnings(
    models: Collection[LanguageModel], author: User | None, likely: int
) -> Iterator[str]:
    """`likely` is the whole run's picodollars. Raises for a model that a cap could not count."""
    shared = over_person(author.pk if author else None)
    for model in models:
        # An application may yet take its prices from the gateway's model.
        if not model.application and (why := why_uncounted(model, model.spec(), shared)):
            raise AssayError(why)
    paid = [model for model in models if model.input_price or model.output_price]
    for ceiling in [*shared, *(each for model in paid for each in of_model(model))]:
        left = max(0, ceiling.picodollars - ceiling.spent)
        if paid and likely >= left:
            is_likely = ceiling in shared or len(paid) == 1
            yield (
                f"{ceiling.whose} has {in_money(left)} left of a monthly cap of "
                f"{money(ceiling.usd)}. This run {'will likely' if is_likely else 'could'} "
                "meet it, and then pause."
            )
    for model in models if shared else ():
        if model.kind == "function":
            yield f"A monthly cap counts only what {model.name} asks through models.gateway."
