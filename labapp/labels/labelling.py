"""Giving labels. The page, the spreadsheet and the API all come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from labapp.accounts.roles import Visitor, require
from labapp.datasets.columns import Columns, folded
from labapp.datasets.reading import ReadingOfValues, read_table
from labapp.labels.models import STEP_KIND, BlindPair, Choice, Label
from labapp.runs.models import Run, Status
from methods.core.canonical import digest
from methods.core.errors import AssayError
from methods.core.scoring.human import Labelling
from methods.core.text_files import WrongEncoding
from methods.core.wording import first_few, shorten

SHEET_COLUMNS = ("pair", "input", "left", "right", "choice")
AT_WORK = timedelta(minutes=5)
"""Someone whose last label is newer than this may have more to give."""


def open_pairs(run: Run) -> QuerySet[BlindPair]:
    """Those that can be labelled now, in an order that says nothing of them."""
    if run.status != Status.PAUSED:
        return run.blindpairs.none()
    return run.blindpairs.filter(carried_from="").exclude(step__in=_closed_steps(run))


def _closed_steps(run: Run) -> list[str]:
    return list(run.steps.filter(kind=STEP_KIND).values_list("key", flat=True))


def waiting_pairs(run: Run) -> QuerySet[BlindPair]:
    if not (pairs := open_pairs(run)).exists():
        raise AssayError(f"Run {run} is {run.status}, and waits for no labels.", "conflict")
    return pairs


@dataclass(frozen=True)
class Standing:
    pairs: int
    so_far: Labelling
    carried: int
    """Further pairs, which have their labels from an earlier run."""
    batch: int
    """A run that may stop early asks for its pairs in batches. The first is 1."""

    @classmethod
    def of(cls, run: Run) -> "Standing":
        labels = Label.objects.filter(pair__in=open_pairs(run))
        choices = labels.values_list("pair", "author__username", "choice")
        carried = run.blindpairs.exclude(carried_from="").count()
        batch = (
            1
            + run.blindpairs.filter(step__in=_closed_steps(run))
            .order_by()
            .values("step")
            .distinct()
            .count()
        )
        return cls(open_pairs(run).count(), Labelling.of(choices), carried, batch)

    @property
    def left(self) -> int:
        return self.pairs - self.so_far.pairs


def next_pair(
    run: Run, user: User, second_opinions: bool, skipped: Sequence[str] = ()
) -> BlindPair | None:
    """Those that this person has skipped come last, in the order of their skipping."""
    pairs, turn = open_pairs(run), {name: n for n, name in enumerate(skipped, 1)}
    for wanted in [
        pairs.filter(labels=None),
        *([pairs.exclude(labels__author=user)] if second_opinions else []),
    ]:
        if names := list(wanted.values_list("name", flat=True)):
            # Each person has an order of their own, so colleagues seldom meet on one pair.
            return pairs.get(name=min(names, key=lambda n: (turn.get(n, 0), digest([n, user.pk]))))
    return None


def others_at_work(run: Run, user: User | None) -> list[str]:
    """Colleagues who have just given a label, and have not labelled every pair."""
    labels, pairs = Label.objects.filter(pair__in=open_pairs(run)), open_pairs(run).count()
    lately = labels.filter(at__gte=timezone.now() - AT_WORK).exclude(author=user)
    names = sorted(set(lately.values_list("author__username", flat=True)))
    return [name for name in names if labels.filter(author__username=name).count() < pairs]


def check_nobody_is_cut_off(run: Run, user: User | None) -> None:
    if others := others_at_work(run, user):
        raise AssayError(
            f"{first_few(others)} gave a label in the last {AT_WORK.seconds // 60} minutes, and "
            "may have more to give. Resuming would cut them off. Wait, or resume with --anyway.",
            "conflict",
        )


@transaction.atomic
def give_labels(run: Run, visitor: Visitor, choices: Mapping[str, str | None]) -> None:
    """All of them or none. A later choice replaces the person's own. None withdraws it."""
    author = require(visitor, "run")
    # Locked, so that no label slips in between a worker's reading them and its verdict.
    run = Run.objects.select_for_update().get(id=run.id)
    pairs = dict(waiting_pairs(run).values_list("name", "id"))
    for name, choice in choices.items():
        if name not in pairs:
            raise AssayError(f"No pair {shorten(name, 40)!r} waits in run {run}.", "conflict")
        if choice not in (*Choice.values, None):
            raise AssayError(f"The choice for {name} must be left, right or tie.")
    withdrawn = [pairs[name] for name, choice in choices.items() if choice is None]
    Label.objects.filter(pair__in=withdrawn, author=author).delete()
    Label.objects.bulk_create(
        [Label(pair_id=pairs[name], author=author, choice=c) for name, c in choices.items() if c],
        update_conflicts=True,
        unique_fields=["pair", "author"],
        update_fields=["choice", "at"],
    )


def sheet_rows(run: Run) -> list[tuple[str, ...]]:
    return [(*row, "") for row in waiting_pairs(run).values_list("name", "input", "left", "right")]


def read_sheet(name: str, data: bytes) -> dict[str, str]:
    """The choices by pair. A row with none is left for someone else."""
    columns = Columns(input="pair", expected="choice")
    try:
        table = read_table(name, data, ReadingOfValues(columns=columns))
    except WrongEncoding:
        # Excel saves in the computer's own encoding. The two columns that count are ASCII in any.
        table = read_table(name, data, ReadingOfValues(columns=columns, encoding="latin-1"))
    named, choices = columns.resolve(table), dict[str, str]()
    for row in table.rows:
        pair, choice = (folded(row.cells.get(named[part], "")) for part in ("input", "expected"))
        if choice and choice not in Choice.values:
            said = f"{shorten(choice, 40)!r} is not left, right or tie"
            raise AssayError(f"{name}, row {row.number}: {said}.")
        if choice and choices.setdefault(pair, choice) != choice:
            raise AssayError(
                f"{name}, row {row.number}: an earlier row chose otherwise for {pair}."
            )
    if not choices:
        raise AssayError(f"{name} has no choices. Write left, right or tie under `choice`.")
    return choices
