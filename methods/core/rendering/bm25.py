"""Ranking texts by BM25, with Lucene's formula and stop words.

Written on NumPy alone, since the libraries load SciPy, and this runs in users' applications.
"""

import json
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import numpy as np
import Stemmer
from numpy.typing import NDArray

Scores = NDArray[np.float32]
VERSION = [2, Stemmer.version()]
"""What a saved index depends on, beyond its texts and settings."""
WORD = re.compile(r"\b\w\w+\b")
STOP_WORDS = frozenset(
    WORD.findall(
        "an and are as at be but by for if in into is it no not of on or such that the their then "
        "there these they this to was will with"
    )
)
ARRAYS = ("_starts", "_texts", "_weights")


def best_first(scores: Scores, k: int) -> list[int]:
    """Positions of the k highest scores, best first; the earlier one wins a tie."""
    least = np.partition(scores, -k)[-k] if 0 < k < len(scores) else -np.inf
    contenders = np.flatnonzero(scores >= least)
    order = np.argsort(-scores[contenders], kind="stable")[:k]
    return [int(position) for position in contenders[order]]


class Bm25:
    """For each word, a slice of `_texts` that holds it, and of `_weights` that it has in them."""

    def __init__(self, texts: Iterable[str], k1: float = 1.5, b: float = 0.75) -> None:
        self._stemmer = Stemmer.Stemmer("english", 200_000)
        numbers: dict[str, int] = defaultdict(count().__next__)
        words, times, distinct, lengths = (array("i") for _ in range(4))
        for text in texts:
            counted = Counter(self._words(text))
            words.extend(numbers[word] for word in counted)
            times.extend(counted.values())
            distinct.append(len(counted))
            lengths.append(counted.total())
        self._numbers, self._size = dict(numbers), len(lengths)
        order, spread = np.argsort(words, kind="stable"), np.bincount(words)
        self._starts = np.concatenate([[0], np.cumsum(spread)])
        self._texts = np.repeat(np.arange(self._size, dtype=np.int32), distinct)[order]
        frequency = np.asarray(times)[order]
        del order, words, times
        damping = k1 * ((1 - b) + b * np.asarray(lengths) / (np.mean(lengths or 1) or 1))
        rarity = np.log(1 + (self._size - spread + 0.5) / (spread + 0.5)).astype(np.float32)
        weights = frequency / (damping[self._texts] + frequency)
        self._weights = (np.repeat(rarity, spread) * weights).astype(np.float32)

    @classmethod
    def load(cls, folder: Path) -> "Bm25":
        loaded = cls(())
        loaded._numbers, loaded._size = json.loads((folder / "words.json").read_bytes())
        vars(loaded).update({name: np.load(folder / f"{name}.npy", "r") for name in ARRAYS})
        return loaded

    def save(self, folder: Path) -> None:
        (folder / "words.json").write_text(json.dumps([self._numbers, self._size]))
        for name in ARRAYS:
            np.save(folder / name, getattr(self, name))

    def _words(self, text: str) -> list[str]:
        kept = [word for word in WORD.findall(text.casefold()) if word not in STOP_WORDS]
        return list(self._stemmer.stemWords(kept))

    def _scores(self, query: str) -> Scores:
        scores = np.zeros(self._size, np.float32)
        for number in (self._numbers[word] for word in self._words(query) if word in self._numbers):
            part = slice(*self._starts[number : number + 2])
            np.add.at(scores, self._texts[part], self._weights[part])
        return scores

    def nearest(self, query: str, k: int) -> list[int]:
        """Positions of the k best texts, best first; the earlier text wins a tie."""
        return best_first(self._scores(query), k)

    def matches(self, query: str, k: int) -> list[int]:
        """As `nearest`, but without the texts that share no word with the query."""
        scores = self._scores(query)
        matching = np.flatnonzero(scores > 0)
        return [int(matching[position]) for position in best_first(scores[matching], k)]
