"""Ranking texts by BM25."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import bm25s
import numpy as np
import Stemmer
from numpy.typing import NDArray

Scores = NDArray[np.float32]
VERSION = [1, bm25s.__version__, Stemmer.version()]
"""What a saved index depends on, beyond its texts and settings."""


def best_first(scores: Scores, k: int) -> list[int]:
    """Positions of the k highest scores, best first; the earlier one wins a tie."""
    least = np.partition(scores, -k)[-k] if 0 < k < len(scores) else -np.inf
    contenders = np.flatnonzero(scores >= least)
    order = np.argsort(-scores[contenders], kind="stable")[:k]
    return [int(position) for position in contenders[order]]


class Bm25:
    def __init__(self, texts: Iterable[str], k1: float = 1.5, b: float = 0.75) -> None:
        self._stemmer = Stemmer.Stemmer("english", 200_000)
        tokenizer = bm25s.tokenization.Tokenizer(stopwords="en")
        self._split, self._stopwords = tokenizer.splitter, frozenset(tokenizer.stopwords)
        # Numbers for words, so that a large corpus holds each word's text once.
        numbers: dict[str, int] = defaultdict(count().__next__)
        documents = [[numbers[word] for word in self._words(text)] for text in texts]
        self._size = len(documents)
        self._index = bm25s.BM25(k1=k1, b=b, csc_backend="scipy") if numbers else None
        if self._index:
            self._index.index((documents, dict(numbers)), show_progress=False)

    @classmethod
    def load(cls, folder: Path) -> "Bm25":
        loaded = cls(())
        loaded._index = bm25s.BM25.load(folder, mmap=True, show_progress=False)
        loaded._size = loaded._index.scores["num_docs"]
        return loaded

    def save(self, folder: Path) -> None:
        """As arrays and JSON. Texts without a single word have no index to save."""
        if self._index:
            self._index.save(folder, show_progress=False)

    def _words(self, text: str) -> list[str]:
        kept = [word for word in self._split(text.casefold()) if word not in self._stopwords]
        return list(self._stemmer.stemWords(kept))

    def _scores(self, query: str) -> Scores:
        words = self._words(query)
        if not self._index or not words:
            return np.zeros(self._size, np.float32)
        return np.asarray(self._index.get_scores(words))

    def nearest(self, query: str, k: int) -> list[int]:
        """Positions of the k best texts, best first; the earlier text wins a tie."""
        return best_first(self._scores(query), k)

    def matches(self, query: str, k: int) -> list[int]:
        """As `nearest`, but without the texts that share no word with the query."""
        scores = self._scores(query)
        matching = np.flatnonzero(scores > 0)
        return [int(matching[position]) for position in best_first(scores[matching], k)]
