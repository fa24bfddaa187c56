"""Recognising a row in a later file, even if columns were added or a prompt names others."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from labapp.datasets.similar import fold, without_affixes
from methods.core.canonical import digest
from methods.core.cases import Case, normalise

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]
TELLING = 12
"""Characters. Unrelated data sets could share a shorter text."""
MOST_SHARING = 5
"""An input that more rows share, such as "Summarise this", does not tell them apart."""


def text_hash(*texts: str) -> int:
    return int(digest([normalise(text) for text in texts if text])[:16], 16)


def as_hashes(values: Iterable[int]) -> Hashes:
    return np.fromiter(values, dtype="<u8")


def from_bytes(data: bytes | memoryview) -> Hashes:
    return np.frombuffer(data, "<u8")


class Rows:
    """Each case has keys from loose to exact: its input, that with its context, and all of it.

    Each comes in three forms: as written, without punctuation, and without a constant affix too.
    """

    def __init__(self, cases: Sequence[Case]) -> None:
        # A column that is the same in every row says nothing of any.
        varied = len({case.context for case in cases}) > 1
        columns = {(name, value) for case in cases for name, value in case.variables.items()}
        names = sorted(n for n, values in Counter(n for n, _ in columns).items() if values > 1)

        def texts_of(case: Case) -> list[str]:
            others = [v for name in names if (v := case.variables.get(name, "")) != case.input]
            return [case.input, case.context if varied else "", *others]

        written = list(map(texts_of, cases))
        folded = [list(map(fold, texts)) for texts in written]
        cores = without_affixes([texts[0] for texts in folded])
        bare = [
            # What is left may be just a number, which tells rows apart only with their answer.
            [core if len(core) >= TELLING or core == text else f"{core} {case.expected}", *others]
            for case, core, (text, *others) in zip(cases, cores, folded, strict=True)
        ]
        forms = [_telling_keys(written), _telling_keys(folded)]
        forms += [_telling_keys(bare)] if bare != folded else []
        self.keys = [list(dict.fromkeys(chain(*each))) for each in zip(*forms[::-1], strict=True)]
        """For each case, those that tell it apart. The last is the most exact."""
        # The first release knew a row by its identity alone.
        self.identities = as_hashes(int(case.identity[:16], 16) for case in cases)
        loosest = [as_hashes(keys[0] for keys in form) for form in forms]
        self.loosest = loosest[0]
        self.known_by: Hashes = np.array([*loosest, self.identities])
        """A column for each case, with the keys to look it up by."""

    @property
    def every_key(self) -> Hashes:
        return np.union1d(as_hashes(chain.from_iterable(self.keys)), self.identities)

    def keys_at(self, positions: Iterable[int]) -> list[int]:
        return [key for n in positions for key in (*self.keys[n], int(self.identities[n]))]

    def among(self, keys: Hashes) -> Mask:
        return np.asarray(np.isin(self.known_by, keys).any(axis=0))


def _telling_keys(rows: Sequence[Sequence[str]]) -> list[list[int]]:
    starts = (dict.fromkeys(tuple(filter(None, t[:n])) for n in (1, 2, None)) for t in rows)
    every = [[text_hash(*each) for each in own] for own in starts]
    sharing = Counter(key for each in set(map(tuple, every)) for key in each)
    return [[key for key in each if sharing[key] <= MOST_SHARING] or each[-1:] for each in every]
