"""Counting looks at held-out cases, so that running again until it passes does not work."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from django.db import IntegrityError, transaction

from labapp.datasets.models import Version
from labapp.datasets.splits import Hashes, input_hashes
from labapp.protocols.models import InputSet, Look
from methods.core.canonical import sha256
from methods.core.cases import Case


def _earlier(heldout: Hashes, input_sets: Iterable[str]) -> int:
    uses = Counter(input_sets)
    return sum(
        uses[inputs.sha256]
        for inputs in InputSet.objects.iterator(chunk_size=20)
        if 2 * np.isin(heldout, np.frombuffer(inputs.hashes, "<u8")).sum() >= len(heldout)
    )


def looks_so_far(heldout: Hashes) -> int:
    """Earlier confirmations whose cases, in any split, held at least half of these inputs."""
    return _earlier(heldout, Look.objects.values_list("inputs", flat=True))


def take_look(run_id: str, heldout: Sequence[Case], every_case: Iterable[Case]) -> int:
    """Count this run's look, once, and give its number."""
    hashes, wanted = input_hashes(every_case).tobytes(), input_hashes(heldout)
    inputs, _ = InputSet.objects.get_or_create(sha256=sha256(hashes), defaults={"hashes": hashes})
    while True:
        if taken := Look.objects.filter(run_id=run_id).first():
            return taken.number
        earlier = list(Look.objects.values_list("inputs", flat=True))
        number = 1 + _earlier(wanted, earlier)
        try:
            with transaction.atomic():
                Look.objects.create(
                    sequence=len(earlier) + 1, run_id=run_id, inputs=inputs, number=number
                )
        except IntegrityError:
            continue  # Another confirmation came first, so count again.


def looks_at(version: Version) -> int:
    return looks_so_far(np.frombuffer(version.heldout_hashes, "<u8"))
