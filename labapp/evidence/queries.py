"""The filters that pages and API share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from labapp.journal.models import Step
from labapp.runs.models import Run, Trial

CASE_FILTERS = {
    "all": Q(),
    "fixed": Q(change="fixed"),
    "broken": Q(change="broken"),
    "errored": Q(errored=True),
}


def listed_runs() -> QuerySet[Run]:
    return Run.objects.select_related("author", "change").defer("source", "metrics", "plan")


def visible_steps(run: Run) -> QuerySet[Step]:
    """Smoke checks run held-out tasks, which stay hidden until a confirmation has used them."""
    return (
        run.steps.all() if run.has_looked else run.steps.exclude(key__startswith="smoke/heldout/")
    )


def matching_cases(run: Run, show: str = "all", search: str = "") -> QuerySet[Trial]:
    """The candidate's held-out trials. Each stands for its pair."""
    trials = run.trials.filter(CASE_FILTERS.get(show, Q()), stage="candidate")
    if search:
        answered = run.trials.filter(stage="baseline", answer__icontains=search)
        found = Q(position__in=answered.values("position"))
        for column in ("case_id", "input", "expected", "answer"):
            found |= Q(**{f"{column}__icontains": search})
        trials = trials.filter(found)
    return trials.order_by("position", "repeat")


def case_counts(run: Run) -> Mapping[str, int]:
    counts = {name: Count("id", filter=test or None) for name, test in CASE_FILTERS.items()}
    return run.trials.filter(stage="candidate").aggregate(
        **{f"n_{n}": c for n, c in counts.items()}
    )


def flaw_counts(run: Run) -> list[tuple[str, str, int]]:
    """How many held-out replies of each side were unusable, and why."""
    flawed = run.trials.filter(stage__in=["baseline", "candidate"]).exclude(flaw="")
    return list(flawed.values_list("stage", "flaw").annotate(Count("id")).order_by("stage", "flaw"))


@dataclass(frozen=True)
class CasePair:
    baseline: Trial
    candidate: Trial

    @property
    def sides(self) -> tuple[Trial, Trial]:
        return self.baseline, self.candidate


def case_pairs(run: Run, candidates: Iterable[Trial]) -> list[CasePair]:
    rows = list(candidates)
    others = run.trials.filter(stage="baseline", position__in={row.position for row in rows})
    baseline = {(row.position, row.repeat): row for row in others}
    return [CasePair(baseline[row.position, row.repeat], row) for row in rows]
