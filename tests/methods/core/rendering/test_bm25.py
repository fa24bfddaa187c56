"""The first release ranked with bm25s, and bundles that it made must render the same examples."""

import bm25s
import numpy as np
import Stemmer
from hypothesis import given, settings
from hypothesis import strategies as st

from methods.core.rendering.bm25 import Bm25

WORDS = ["the", "a", "is", "refund", "refunds", "Parcel", "late", "x", "Überweisung", "no", "42"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)


def stems(text):
    tokenizer = bm25s.tokenization.Tokenizer(stopwords="en")
    kept = [word for word in tokenizer.splitter(text.casefold()) if word not in tokenizer.stopwords]
    return Stemmer.Stemmer("english").stemWords(kept)


@settings(max_examples=60)
@given(st.lists(TEXTS, max_size=15), TEXTS, st.sampled_from([(1.5, 0.75), (0.82, 0.68)]))
def test_scores_equal_those_of_bm25s_to_the_bit(texts, query, parameters):
    texts, query, (k1, b) = [*texts, "late parcel"], f"{query} late", parameters
    theirs = bm25s.BM25(k1=k1, b=b, csc_backend="scipy")
    theirs.index([stems(text) for text in texts], show_progress=False)
    assert np.array_equal(Bm25(texts, k1, b)._scores(query), theirs.get_scores(stems(query)))


def test_it_has_the_same_stop_words():
    assert Bm25([" ".join(bm25s.stopwords.STOPWORDS_EN), "ok"])._numbers == {"ok": 0}


def test_texts_without_words_keep_their_order(tmp_path):
    Bm25(["", "a", "?"]).save(tmp_path)
    assert Bm25.load(tmp_path).nearest("anything", 2) == [0, 1]
    assert Bm25([]).matches("anything", 2) == []
