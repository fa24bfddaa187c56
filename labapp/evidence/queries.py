"""What pages and API may read of a run. No hash opens anything that is not this run's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from django.db.models import Count, Q, QuerySet

from labapp.base.artifacts import store
from labapp.base.lookup import has_word, words_of
from labapp.evidence.opened_cases import opened_positions
from labapp.journal import keys
from labapp.journal.models import Step
from labapp.protocols.cases import get_cases
from labapp.protocols.frozen import MEASURED, Frozen, build_task
from labapp.runs.models import Run, Trial
from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from methods.core.images import PREFIX, image_urls
from methods.core.stats.slices import slice_names

CASE_FILTERS = {
    "all": Q(),
    "fixed": Q(change="fixed"),
    "broken": Q(change="broken"),
    "errored": Q(errored=True),
}


def listed_runs() -> QuerySet[Run]:
    runs = Run.objects.without_tries().select_related("author", "change", "wait__inbox")
    return runs.defer("source", "metrics")


def is_blind(run: Run) -> bool:
    """Whether people may yet label its replies, and so must not learn which side gave which."""
    return not run.is_over and run.protocol.frozen.is_pairwise


def visible_trials(run: Run) -> QuerySet[Trial]:
    return run.trials.none() if is_blind(run) else run.trials.all()


def visible_steps(run: Run) -> QuerySet[Step]:
    """What touches held-out cases, as smoke checks do, is hidden until they have been looked at."""
    sealed = Q(*(("key__startswith", start) for start in keys.HELD_OUT), _connector=Q.OR)
    return run.steps.all() if run.has_looked and not is_blind(run) else run.steps.exclude(sealed)


def matching_cases(run: Run, show: str = "all", search: str = "") -> QuerySet[Trial]:
    """The candidate's held-out trials, each of which stands for its pair, or a measurement's."""
    stage = "baseline" if run.kind in MEASURED else "candidate"
    trials = visible_trials(run).filter(CASE_FILTERS.get(show, Q()), stage=stage)
    for word in words_of(search):
        answered = run.trials.filter(has_word(word, "answer", "uncut"), stage="baseline")
        own = has_word(word, "case_id", "input", "expected", "answer", "uncut")
        trials = trials.filter(own | Q(position__in=answered.values("position")))
    return trials.order_by("position", "repeat")


def case_counts(run: Run) -> Mapping[str, int]:
    counts = {name: Count("id", filter=test or None) for name, test in CASE_FILTERS.items()}
    return matching_cases(run).aggregate(**{f"n_{n}": c for n, c in counts.items()})


def flaw_counts(run: Run) -> list[tuple[str, str, int]]:
    """How many held-out replies of each side were unusable, and why."""
    flawed = run.trials.filter(stage__in=["baseline", "candidate"]).exclude(flaw="")
    return list(flawed.values_list("stage", "flaw").annotate(Count("id")).order_by("stage", "flaw"))


@dataclass(frozen=True)
class CasePair:
    baseline: Trial
    candidate: Trial | None
    """A measurement has none."""
    is_open: bool = True
    slice: str = ""

    @property
    def sides(self) -> list[Trial]:
        return [trial for trial in (self.baseline, self.candidate) if trial]


def case_pairs(run: Run, candidates: Iterable[Trial]) -> list[CasePair]:
    """With their texts. The caller records that they were opened."""
    rows = list(candidates)
    others = run.trials.filter(stage="baseline", position__in={row.position for row in rows})
    baseline = {(row.position, row.repeat): row for row in others}
    return [
        CasePair(baseline[row.position, row.repeat], row if row.stage == "candidate" else None)
        for row in rows
    ]


def listed_pairs(run: Run, candidates: Iterable[Trial]) -> list[CasePair]:
    """For a list, which opens nothing: it shows the texts of those that are open already."""
    if not (pairs := case_pairs(run, candidates)):
        return []
    opened, slices = opened_positions(run), _slices(run.protocol.frozen)
    placed = ((pair, pair.baseline.position) for pair in pairs)
    return [replace(pair, is_open=n in opened, slice=slices[n]) for pair, n in placed]


def _slices(frozen: Frozen) -> list[str]:
    return slice_names(get_cases(frozen.cases["heldout"]), frozen.task_class.scores_replies)


def bundle_and_parent(run: Run, sha: str, against_parent: bool = False) -> tuple[Bundle, Bundle]:
    """A bundle, and the one to compare it with: the baseline, or the one it was made from."""
    baseline, row = run.protocol.frozen.baseline, run.candidates.filter(sha256=sha).first()
    sealed = run.sealed and run.sealed.sha256
    if not baseline or not (row or sha in (sealed, baseline.sha256)):
        raise AssayError(f"Run {run} has no such candidate.", "not_found")
    other = row.parent if row and row.parent and against_parent else baseline.sha256
    return store.get_bundle(sha), store.get_bundle(other)


def blob(run: Run, sha: str) -> bytes:
    if not run.blobs.filter(sha256=sha).exists() or (_is_sealed(run, sha) and not run.has_looked):
        raise AssayError(f"Run {run} has no such file.", "not_found")
    return store.get(sha)


def image(run: Run, sha: str) -> bytes:
    frozen, name = run.protocol.frozen, PREFIX + sha
    blobs = (blob for split, blob in frozen.cases.items() if split != "heldout")
    seen = (case for blob in blobs for case in get_cases(blob))
    if name in frozen.files and (
        run.has_looked or any(name in image_urls(c.messages) for c in seen)
    ):
        return store.get(sha)
    raise AssayError(f"Run {run} has no such image.", "not_found")


def _is_sealed(run: Run, sha: str) -> bool:
    """Whether the cases brought it, such as a solution, or a hidden step wrote it."""
    frozen = run.protocol.frozen
    if "heldout" not in frozen.cases:
        return False
    names = [name for name, each in frozen.files.items() if each == sha]
    hidden = run.steps.filter(kind="execution").exclude(id__in=visible_steps(run).values("id"))
    brought = names and any(map(build_task(frozen.task).is_sealed, names))
    return bool(brought) or any(
        sha in str(result) for result in hidden.values_list("result", flat=True)
    )


@dataclass(frozen=True)
class Changed:
    """As the list of cases has them."""

    fixed: int
    broken: int
    unit: str


def count_changes(run: Run) -> Changed:
    if run.erased and run.result:
        return Changed(run.result.fixed, run.result.broken, "groups")
    counts, repeated = case_counts(run), run.protocol.frozen.decision.repeats > 1
    return Changed(counts["n_fixed"], counts["n_broken"], "trials" if repeated else "cases")
