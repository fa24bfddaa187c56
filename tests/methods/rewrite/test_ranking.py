import math
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from methods.core.rendering.bm25 import Bm25, best_first
from methods.rewrite import retrievers
from methods.rewrite.corpus import USUAL, Corpus, measure
from methods.rewrite.settings import Lexical
from tests.methods.rewrite.world import jsonl, passages

TEXTS = st.lists(st.sampled_from(["oak", "elm", "ash", "yew"]), min_size=1, max_size=9)


@given(st.lists(st.integers(-2, 2), max_size=30), st.integers(1, 35))
def test_the_best_are_those_of_a_stable_sort(scores, k):
    wanted = sorted(range(len(scores)), key=lambda position: -scores[position])[:k]
    assert best_first(np.array(scores, np.float32), k) == wanted


@given(st.lists(TEXTS, min_size=1, max_size=12), TEXTS)
def test_the_ranking_follows_the_bm25_formula(documents, query):
    k1, b, mean = 0.82, 0.68, sum(map(len, documents)) / len(documents)

    def weight(word, document):
        having, times = sum(word in each for each in documents), document.count(word)
        rarity = math.log(1 + (len(documents) - having + 0.5) / (having + 0.5))
        return rarity * times / (times + k1 * (1 - b + b * len(document) / mean))

    scores = [sum(weight(word, document) for word in query) for document in documents]
    ranking = Bm25(map(" ".join, documents), k1, b).matches(" ".join(query), 100)
    wanted = sorted((score for score in scores if score), reverse=True)
    assert [scores[position] for position in ranking] == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("query", ["", "the of", "zebra"])
def test_a_query_that_matches_nothing_retrieves_nothing(query):
    assert Bm25(["oak", "elm"]).matches(query, 5) == []
    assert Bm25(["oak", "elm"]).nearest(query, 5) == [0, 1]
    assert set(measure(USUAL, [], {"a": 1}).values()) == {0}


def test_the_measures_match_a_worked_example():
    values = measure([*USUAL, "mrr@1"], ["z", "a", "y", "b"], {"a": 1, "b": 2, "unfound": 1})
    ideal = 2 + 1 / math.log2(3) + 1 / 2
    assert values == pytest.approx(
        {
            "mrr": 1 / 2,
            "mrr@1": 0,
            "map": (1 / 2 + 2 / 4) / 3,
            "ndcg@3": 1 / math.log2(3) / ideal,
            "recall@10": 2 / 3,
            "recall@100": 2 / 3,
        }
    )


def test_the_measures_equal_those_of_ir_measures():
    oracle, random = pytest.importorskip("ir_measures"), Random(0)
    theirs = {"mrr": oracle.RR, "map": oracle.AP, "ndcg": oracle.nDCG}
    cut = {
        f"{n}@{k}": m @ k for n, m in (theirs | {"recall": oracle.R}).items() for k in (1, 3, 10)
    }
    theirs, ids = theirs | cut, list(map(str, range(20)))
    for _ in range(100):
        ranking = random.sample(ids, random.randint(1, 15))
        relevant = {each: random.randint(1, 3) for each in random.sample(ids, random.randint(1, 8))}
        run = {each: -float(rank) for rank, each in enumerate(ranking)}
        right = oracle.calc_aggregate(theirs.values(), {"q": relevant}, {"q": run})
        wanted = {name: right[each] for name, each in theirs.items()}
        assert measure(theirs, ranking, relevant) == pytest.approx(wanted, abs=1e-12)


def test_an_index_is_built_once_for_a_hash_and_again_when_damaged(tmp_path, monkeypatch):
    corpus, reads = Corpus("c", jsonl(passages()).encode()), []
    texts = corpus.texts
    monkeypatch.setattr(corpus, "texts", lambda: reads.append(1) or texts())

    def best(**settings):
        index = retrievers.lexical_index(tmp_path, corpus, Lexical(**settings))
        return corpus.ids[index.matches("parking at Elmk", 1)[0]], len(reads)

    assert [best(), best()] == [("Elmk-3", 1)] * 2
    next(tmp_path.glob("*/*weights.npy")).write_bytes(b"")
    assert [best(), best(), best(k1=1.2)] == [("Elmk-3", 2), ("Elmk-3", 2), ("Elmk-3", 3)]
