"""Counting looks at held-out rows, so that running again until it passes does not work."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from django.db import IntegrityError, transaction

from labapp.datasets.models import Version
from labapp.datasets.rows import Hashes, Rows, from_bytes
from labapp.protocols.experiment import Experiment
from labapp.protocols.models import InputSet, Look
from methods.core.bundle import Bundle
from methods.core.canonical import digest, sha256
from methods.core.cases import Case
from methods.core.targets import TARGET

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


def _counted() -> Iterable[str]:
    return Look.objects.filter(counts=True).values_list("inputs", flat=True)


def looks_so_far(heldout: Sequence[Case]) -> Looks:
    """A confirmation meets the rows of all its splits: those that it learned from are not fresh."""
    rows = Rows(heldout)
    return _earlier([rows.loosest, rows.identities], _counted())


def looks_at(version: Version) -> Looks:
    keys = from_bytes(version.heldout_hashes)
    return _earlier([keys], _counted())


def version_key(experiment: Experiment, bundle: Bundle) -> str:
    """With its model, since measuring one prompt on many is a way to choose among them."""
    target = experiment.models_of(bundle).get(TARGET)
    return digest([replace(bundle.on(""), locked=()).sha256, target and target.fingerprint])


def has_met(version: str, heldout: Sequence[Case]) -> bool:
    looks = Look.objects.filter(counts=True).values_list("inputs", "versions")
    rows, its = Rows(heldout), [inputs for inputs, versions in looks if version in versions]
    return _earlier([rows.loosest, rows.identities], its).cases_met == len(heldout)


def take_look(
    run_id: str, heldout: Sequence[Case], every_case: Sequence[Case], versions: Sequence[str] = ()
) -> int:
    """Count this run's look, once, and give its number. Measuring a version again is free."""
    while not (taken := Look.objects.filter(run_id=run_id).first()):
        counts = len(versions) != 1 or not has_met(versions[0], heldout)
        rows = Rows(heldout)
        hashes = np.union1d(Rows(every_case).every_key, rows.every_key).tobytes()
        inputs, _ = InputSet.objects.get_or_create(
            sha256=sha256(hashes), defaults={"hashes": hashes}
        )
        earlier = list(Look.objects.values_list("sequence", "inputs", "counts"))
        counted = [sha for _, sha, is_counted in earlier if is_counted]
        number = counts + _earlier([rows.loosest, rows.identities], counted).number
        try:
            with transaction.atomic():
                Look.objects.create(
                    sequence=max((each[0] for each in earlier), default=0) + 1,
                    run_id=run_id,
                    inputs=inputs,
                    number=number,
                    versions=list(versions),
                    counts=counts,
                )
        except IntegrityError:
            continue  # Another confirmation came first, so count again.
    return taken.number
