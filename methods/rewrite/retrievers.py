"""Searching a corpus, by BM25 or by embeddings. Each index is built once for a hash."""

import asyncio
import io
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Protocol, cast

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from methods.core.canonical import Json, digest
from methods.core.concurrency import in_order
from methods.core.errors import AssayError
from methods.core.rendering.bm25 import VERSION, Bm25, best_first
from methods.core.roles import EMBEDDER
from methods.core.steps import RetrievalSteps, Steps
from methods.rewrite.corpus import Corpus
from methods.rewrite.settings import Dense, Lexical

Vectors = NDArray[np.float32]


class Retriever(Protocol):
    async def search(
        self, steps: Steps, key: str, queries: Sequence[str], depth: int
    ) -> list[list[int]]:
        """For each query, the positions of its best passages, best first."""


async def open_retriever(steps: Steps, corpus: Corpus, settings: Lexical | Dense) -> Retriever:
    steps = cast(RetrievalSteps, steps)
    cache = steps.cache("indexes")
    if isinstance(settings, Lexical):
        return LexicalRetriever(await asyncio.to_thread(lexical_index, cache, corpus, settings))
    passages = settings.model_dump(include={"passage_prefix", "max_characters"})
    name = digest([corpus.sha256, passages, steps.fingerprint(EMBEDDER)])

    async def index() -> Json:
        path = cache / f"{name}.npy"
        if not (reused := _is_whole(path)):
            await asyncio.to_thread(_save, path, await _embed_corpus(steps, corpus, settings))
        return {"vectors": await steps.store(path.read_bytes()), "reused": reused}

    made = await steps.record("index", name, index, kind="index")
    return DenseRetriever(np.load(io.BytesIO(steps.load(made["vectors"]))), settings)


def lexical_index(cache: Path, corpus: Corpus, settings: Lexical) -> Bm25:
    folder = cache / digest([corpus.sha256, settings.k1, settings.b, VERSION])
    whole = folder / "whole"
    with FileLock(folder.with_suffix(".lock")):
        try:
            if whole.exists():
                return Bm25.load(folder)
        except (OSError, EOFError, ValueError):
            pass  # A damaged index is only a cache, and is built again.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        index = Bm25(corpus.texts(), settings.k1, settings.b)
        index.save(folder)
        whole.touch()
        return index


class LexicalRetriever:
    def __init__(self, index: Bm25) -> None:
        self._index = index
        self._stemmer = asyncio.Lock()  # It cannot be shared between threads.

    async def search(
        self, steps: Steps, key: str, queries: Sequence[str], depth: int
    ) -> list[list[int]]:
        async with self._stemmer:
            return await asyncio.to_thread(lambda: [self._index.matches(q, depth) for q in queries])


class DenseRetriever:
    """Exact search by cosine similarity."""

    def __init__(self, passages: Vectors, settings: Dense) -> None:
        self._passages, self._settings = passages, settings

    async def search(
        self, steps: Steps, key: str, queries: Sequence[str], depth: int
    ) -> list[list[int]]:
        vectors = await _embed(steps, key, self._settings.query_prefix, queries, self._settings)
        _check_widths([vectors, self._passages])
        return await asyncio.to_thread(
            lambda: [best_first(self._passages @ vector, depth) for vector in vectors]
        )


async def _embed_corpus(steps: Steps, corpus: Corpus, settings: Dense) -> Vectors:
    return await _embed(steps, "index", settings.passage_prefix, list(corpus.texts()), settings)


async def _embed(
    steps: Steps, key: str, prefix: str, texts: Sequence[str], settings: Dense
) -> Vectors:
    async def batch(number: int, start: int) -> Vectors:
        # Providers refuse an empty text.
        sent = [
            prefix + text[: settings.max_characters] or " "
            for text in texts[start : start + settings.batch]
        ]
        vectors = np.array(await steps.embed(f"{key}/embed/{number}", EMBEDDER, sent), np.float32)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.where(lengths, lengths, 1), np.float32)

    batches = await in_order(batch, range(0, len(texts), settings.batch), width=32)
    _check_widths(batches)
    return np.concatenate(batches)


def _check_widths(batches: Sequence[Vectors]) -> None:
    if len(widths := {batch.shape[1] for batch in batches}) > 1:
        raise AssayError(f"The embedder gave vectors of different lengths: {sorted(widths)}.")


def _is_whole(path: Path) -> bool:
    try:
        np.load(path, mmap_mode="r")
    except (OSError, EOFError, ValueError):
        return False
    return True


def _save(path: Path, vectors: Vectors) -> None:
    with NamedTemporaryFile(dir=path.parent, delete=False) as file:
        np.save(file, vectors)
    Path(file.name).replace(path)
