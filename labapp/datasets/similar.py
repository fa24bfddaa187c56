"""Telling when two inputs are one question, though they are not the same text."""

import unicodedata
from collections.abc import Sequence
from os.path import commonprefix

import regex

from methods.core.cases import Case, normalise
from methods.core.images import image_urls

WITHIN_A_WORD = regex.compile(r"[\p{Cf}'’ʼ`´_\p{Pd}](?:(?<=\p{Cf})|(?<=\p{L}.)(?=\p{L}))")
# What a number needs stays, as in -3, 1.5 and 7 - 3.
PUNCTUATION = regex.compile(r"\p{P}(?<![/*%]|[-.](?=\d)|\d -(?= \d))")
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
NUMBER_OR_ID = regex.compile(r"(?!(?:\p{L}{1,3}\d{1,2}|\p{L}{4,}\d{1,3})\p{L}*$)\D*\d")
"""A word with a digit, unless it is a name such as PS5 or Python3."""
ARITHMETIC = regex.compile(r"#(?: (?:[-+*/x×÷^] )?#)+")
FEWEST_WITH_AN_AFFIX = 3


def fold(text: str) -> str:
    """Its words, whatever their letter case, Unicode form, spacing and punctuation."""
    plain = WITHIN_A_WORD.sub("", unicodedata.normalize("NFKC", text))
    spaced = plain if plain.isascii() else UNSPACED.sub(r" \g<0> ", plain)
    return normalise(PUNCTUATION.sub(" ", spaced)) or normalise(text)


def folded_texts(case: Case) -> tuple[str, ...]:
    """All that the model receives."""
    others = [value for _, value in sorted(case.variables.items()) if value != case.input]
    return tuple(fold(text) for text in (case.input, case.context, *others) if text)


def template_of(case: Case, texts: Sequence[str]) -> tuple[str, ...]:
    """Those folded texts without their numbers and ids."""
    if case.private:  # Such as a repository task, whose ids stand for its own files.
        return tuple(texts)
    return (*map(_without_numbers, texts), *image_urls(case.messages))


def _without_numbers(text: str) -> str:
    words = (w if w.isalpha() or not NUMBER_OR_ID.match(w) else "#" for w in text.split())
    return ARITHMETIC.sub("#", " ".join(words))


def without_affixes(texts: Sequence[str]) -> list[str]:
    """Folded texts, less the words that all of them start or end with."""
    if len(distinct := list(set(texts))) < FEWEST_WITH_AN_AFFIX:
        return list(texts)
    start, end = map(_shared_words, (distinct, [text[::-1] for text in distinct]))
    return [text[start : len(text) - end] or text for text in texts]


def _shared_words(texts: Sequence[str]) -> int:
    """The length of the whole words that all start with."""
    return commonprefix(texts).rfind(" ") + 1  # noqa: RUF071  These are no paths.
