from typing import get_args

import django_filters
from django.db.models import Q, QuerySet

from labapp.claims.models import Claim
from methods.ledger.claims import Closed, Kind


def _choices(*names: str) -> list[tuple[str, str]]:
    return [(name, name.replace("_", " ").capitalize()) for name in names]


class ClaimFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(method="search", label="Search")
    status = django_filters.ChoiceFilter(
        choices=_choices("open", *get_args(Closed)), empty_label="Any status"
    )
    kind = django_filters.ChoiceFilter(choices=_choices(*get_args(Kind)), empty_label="Any kind")
    run = django_filters.CharFilter("run_id")

    def search(self, claims: QuerySet[Claim], _: str, text: str) -> QuerySet[Claim]:
        return claims.filter(Q(statement__icontains=text) | Q(run__question__icontains=text))

    class Meta:
        model = Claim
        fields: list[str] = []
