"""Counting looks at held-out rows, so that running again until it passes does not work."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from django.db import IntegrityError, transaction

from labapp.datasets.models import Version
from labapp.datasets.rows import Hashes, Rows, from_bytes
from labapp.protocols.models import InputSet, Look
from methods.core.canonical import sha256
from methods.core.cases import Case

IGNORED_SHARE = 0.05
"""A few rows that other data sets happen to have too, such as "Hello", do not count."""


@dataclass(frozen=True)
class Looks:
    number: int
    """The most confirmations that have met any one row, but for the most met twentieth."""
    cases_met: int


def _earlier(heldout: Sequence[Hashes], input_sets: Iterable[str]) -> Looks:
    """`heldout` has each row's key in each way that a row may be known."""
    uses, met = Counter(input_sets), np.zeros(len(heldout[0]), int)
    for inputs in InputSet.objects.iterator(chunk_size=20):
        met += uses[inputs.sha256] * np.isin(heldout, from_bytes(inputs.hashes)).any(axis=0)
    most_met = np.sort(met)[::-1][int(len(met) * IGNORED_SHARE) :]
    return Looks(int(most_met.max(initial=0)), int(np.count_nonzero(met)))


def looks_so_far(heldout: Sequence[Case]) -> Looks:
    """A confirmation meets the rows of all its splits: those that it learned from are not fresh."""
    rows = Rows(heldout)
    return _earlier([rows.loosest, rows.identities], Look.objects.values_list("inputs", flat=True))


def looks_at(version: Version) -> Looks:
    keys = from_bytes(version.heldout_hashes)
    return _earlier([keys], Look.objects.values_list("inputs", flat=True))


def take_look(run_id: str, heldout: Sequence[Case], every_case: Sequence[Case]) -> int:
    """Count this run's look, once, and give its number."""
    rows = Rows(heldout)
    hashes = np.union1d(Rows(every_case).every_key, rows.every_key).tobytes()
    inputs, _ = InputSet.objects.get_or_create(sha256=sha256(hashes), defaults={"hashes": hashes})
    while True:
        if taken := Look.objects.filter(run_id=run_id).first():
            return taken.number
        earlier = dict(Look.objects.values_list("sequence", "inputs"))
        number = 1 + _earlier([rows.loosest, rows.identities], list(earlier.values())).number
        try:
            with transaction.atomic():
                sequence = max(earlier, default=0) + 1
                Look.objects.create(sequence=sequence, run_id=run_id, inputs=inputs, number=number)
        except IntegrityError:
            continue  # Another confirmation came first, so count again.
