"""Knowing a row again, whichever of its columns a prompt names and whatever is added beside it."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from methods.core.canonical import digest
from methods.core.cases import Case, normalise

Hashes = NDArray[np.uint64]
MOST_SHARING = 5
"""An input that more rows share, such as "Summarise this", does not tell them apart."""


def text_hash(*texts: str) -> int:
    return int(digest([normalise(text) for text in texts if text])[:16], 16)


def as_hashes(values: Iterable[int]) -> Hashes:
    return np.fromiter(values, dtype="<u8")


def from_bytes(data: bytes | memoryview) -> Hashes:
    return np.frombuffer(data, "<u8")


class Rows:
    """Each case has keys from loose to exact: its input, that with its context, and all of it."""

    def __init__(self, cases: Sequence[Case]) -> None:
        # A column that is the same in every row says nothing of any.
        varied = len({case.context for case in cases}) > 1
        columns = {(name, value) for case in cases for name, value in case.variables.items()}
        names = sorted(n for n, values in Counter(n for n, _ in columns).items() if values > 1)

        def keys(case: Case) -> list[int]:
            context = case.context * varied
            others = [v for name in names if (v := case.variables.get(name, "")) != case.input]
            texts = [(case.input,), (case.input, context), (case.input, context, *others)]
            found = dict.fromkeys(tuple(filter(None, each)) for each in texts)
            return [text_hash(*each) for each in found]

        every = list(map(keys, cases))
        sharing = Counter(key for each in set(map(tuple, every)) for key in each)
        self.keys = [[k for k in each if sharing[k] <= MOST_SHARING] or each[-1:] for each in every]
        """For each case, those that tell it apart."""
        # The first release knew a row by its identity alone.
        self.identities = as_hashes(int(case.identity[:16], 16) for case in cases)

    @property
    def loosest(self) -> Hashes:
        return as_hashes(keys[0] for keys in self.keys)

    @property
    def every_key(self) -> Hashes:
        return np.union1d(as_hashes(key for keys in self.keys for key in keys), self.identities)
