"""Remembering which rows people or methods have seen, so that no later verdict rests on them."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
from django.contrib.auth.models import User

from labapp.datasets.models import Exposure
from labapp.datasets.rows import Hashes, as_hashes, from_bytes
from methods.core.canonical import sha256


def expose(kind: Exposure.Kind, keys: Iterable[int], reader: User | None = None) -> None:
    """The first time counts, so the same rows again make no new record."""
    if hashes := np.unique(as_hashes(keys)).tobytes():
        name = reader.username if reader else ""
        row = Exposure(kind=kind, reader=name, sha256=sha256(hashes), hashes=hashes)
        Exposure.objects.bulk_create([row], ignore_conflicts=True)


def exposed(kinds: Iterable[str], keys: Hashes, before: datetime | None = None) -> Hashes:
    """Those of the keys that were exposed in one of these ways."""
    found = Exposure.objects.filter(kind__in=kinds, **{"at__lt": before} if before else {})
    is_seen = np.zeros(len(keys), bool)
    for hashes in found.values_list("hashes", flat=True).iterator(chunk_size=50):
        is_seen |= np.isin(keys, from_bytes(hashes))
    return keys[is_seen]


def readers_of(keys: Hashes) -> list[str]:
    found = Exposure.objects.filter(kind__in=Exposure.READ).exclude(reader="").order_by("id")
    rows = found.values_list("reader", "hashes").iterator(chunk_size=50)
    return list(dict.fromkeys(name for name, its in rows if np.isin(from_bytes(its), keys).any()))
