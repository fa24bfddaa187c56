import django_filters
from django.db.models import Q, QuerySet

from labapp.approvals.models import State
from labapp.runs.models import VERDICTS, Run, Status
from methods.registry import METHODS


class RunFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(method="search", label="Search")
    status = django_filters.ChoiceFilter(choices=Status.choices, empty_label="Any status")
    verdict = django_filters.ChoiceFilter(choices=VERDICTS, empty_label="Any verdict")
    method = django_filters.ChoiceFilter(
        choices=[(n, n) for n in METHODS], empty_label="Any method"
    )
    review = django_filters.ChoiceFilter("change__state", choices=State.choices)
    author = django_filters.CharFilter("author__username")

    def search(self, runs: QuerySet[Run], _: str, text: str) -> QuerySet[Run]:
        return runs.filter(Q(question__icontains=text) | Q(id__startswith=text))

    class Meta:
        model = Run
        fields: list[str] = []
