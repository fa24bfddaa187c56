"""Noticing held-out rows that were changed or removed after a look showed how they went."""

from collections.abc import Collection, Sequence

import numpy as np

from labapp.datasets.rows import Hashes, Mask, Rows, from_bytes, text_hash
from labapp.protocols.models import InputSet, Look
from methods.core.cases import Case


def _with_answers(heldout: Sequence[Case], rows: Rows) -> Hashes:
    return rows.known_by ^ np.array([text_hash(case.expected) for case in heldout], np.uint64)


def answer_keys(heldout: Sequence[Case], rows: Rows) -> tuple[Hashes, Hashes]:
    """Of the rows that have an expected answer: their keys, and those mixed with the answer."""
    has_one = [bool(case.expected.strip()) for case in heldout]
    return np.unique(rows.known_by[:, has_one]), np.unique(_with_answers(heldout, rows)[:, has_one])


def edited_rows(heldout: Sequence[Case], rows: Rows, versions: Collection[str]) -> Mask:
    """Those whose expected answer has changed since a look showed how they were answered."""
    related: dict[tuple[str, str], bool] = {}
    looks = Look.objects.exclude(answers=None).values_list("answered", "answers", "versions")
    for answered, answers, tested in looks:
        shares_a_version = not set(tested).isdisjoint(versions)
        related[answered, answers] = related.get((answered, answers), False) or shares_a_version
    edited, now = np.zeros(len(heldout), bool), _with_answers(heldout, rows)
    for (answered, answers), is_related in related.items():
        if (met := rows.among(_keys_of(answered))).any():
            changed = met & ~np.isin(now, _keys_of(answers)).any(axis=0)
            # Where most differ under other prompts, the same inputs are labelled for another task.
            if is_related or changed.sum() <= met.sum() / 2:
                edited |= changed
    return edited


def removed_rows(rows: Rows, versions: Sequence[str]) -> int:
    """Of a look that did not keep this very candidate, where most of these rows were in it."""
    looks = Look.objects.filter(kept=False).exclude(answered=None)
    found = looks.values_list("versions", "answered", "answered_cases")
    same = ((answered, cases) for tested, answered, cases in found if tested == list(versions))
    met = ((int(rows.among(_keys_of(answered)).sum()), cases) for answered, cases in same)
    return max([0, *(cases - left for left, cases in met if 2 * left > len(rows.keys))])


def _keys_of(input_set: str) -> Hashes:
    return from_bytes(InputSet.objects.get(sha256=input_set).hashes)
