"""Index time, query rate and memory of BM25 retrieval, on generated passages.

    python -m benchmarks.retrieval [PASSAGES ...]

Words are drawn from a Zipf distribution, so that common ones have long posting lists, as they do
in real text. Each stage runs in a fresh process, which gives it a peak memory of its own.
"""

import json
import multiprocessing
import resource
import string
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from methods.rewrite.corpus import USUAL, Corpus, measure
from methods.rewrite.retrievers import lexical_index
from methods.rewrite.settings import Lexical

VOCABULARY = 200_000
PASSAGE_WORDS = 60
QUERY_WORDS = 8
QUERIES = 500
DEPTH = 100


def generate(folder: Path, passages: int) -> dict[str, float]:
    rng = np.random.default_rng(1)
    letters = list(string.ascii_lowercase)
    words = np.array(["".join(rng.choice(letters, n)) for n in rng.integers(3, 9, VOCABULARY)])
    weights = 1 / np.arange(1, VOCABULARY + 1)
    queries = {}
    with (folder / "corpus.jsonl").open("w") as file:
        for start in range(0, passages, 10_000):
            shape = (min(10_000, passages - start), PASSAGE_WORDS)
            drawn = rng.choice(words, shape, p=weights / weights.sum()).tolist()
            for number, passage in enumerate(drawn, start):
                print(json.dumps({"_id": f"p{number}", "text": " ".join(passage)}), file=file)
                if number % max(1, passages // QUERIES) == 0:
                    queries[f"p{number}"] = " ".join(passage[:QUERY_WORDS])
    (folder / "queries.json").write_text(json.dumps(queries))
    return {"file MB": (folder / "corpus.jsonl").stat().st_size / 2**20}


def build(folder: Path, passages: int) -> dict[str, float]:
    started = time.perf_counter()
    lexical_index(folder, _corpus(folder), Lexical())
    return {"read and index s": time.perf_counter() - started, "indexing peak MB": _peak()}


def search(folder: Path, passages: int) -> dict[str, float]:
    queries = json.loads((folder / "queries.json").read_text())
    started = time.perf_counter()
    corpus = _corpus(folder)
    index = lexical_index(folder, corpus, Lexical())
    opened, mrr = time.perf_counter(), 0.0
    for passage, query in queries.items():
        ranking = [corpus.ids[position] for position in index.matches(query, DEPTH)]
        mrr += measure(USUAL, ranking, {passage: 1})["mrr"] / len(queries)
    return {
        "read and reopen s": opened - started,
        "scored queries a second": len(queries) / (time.perf_counter() - opened),
        "searching peak MB": _peak(),
        "MRR": mrr,  # Each query is the start of one passage, so a sound index gives nearly 1.
    }


def _corpus(folder: Path) -> Corpus:
    return Corpus("corpus.jsonl", (folder / "corpus.jsonl").read_bytes())


def _peak() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def main() -> None:
    stages: list[Callable[[Path, int], dict[str, float]]] = [generate, build, search]
    for passages in list(map(int, sys.argv[1:])) or [100_000, 1_000_000]:
        print(f"{passages:,} passages of {PASSAGE_WORDS} words", flush=True)
        with TemporaryDirectory() as folder:
            for stage in stages:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    figures = pool.submit(stage, Path(folder), passages).result()
                for name, value in figures.items():
                    print(f"  {name:<26}{value:>10,.2f}", flush=True)


if __name__ == "__main__":
    main()
