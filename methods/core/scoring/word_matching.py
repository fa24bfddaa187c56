"""How checks find and count whole words, so that "unsafe" does not contain "safe"."""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import regex

from methods.core.scoring.words import SIGN, UNSPACED, composed, fold, word_count

# Hebrew and Arabic join small words to the front of a word, and Korean to its end.
OPENS_A_WORD = rf"[^\W_{UNSPACED}\p{{Hebrew}}\p{{Arabic}}]"
CLOSES_A_WORD = rf"[^\W_{UNSPACED}\p{{Hangul}}]"
# An emoji's variation selector is a mark too, but belongs to no word.
BEFORE = rf"(?<!(?![\uFE00-\uFE0F]){OPENS_A_WORD}_?)"
AFTER = rf"(?!_?{CLOSES_A_WORD}|['’]t\b)"
BEFORE_A_NUMBER = rf"(?<!\d\.|(?<![\w.])\.|{SIGN}(?<=\S))(?!(?<=\d,)\d{{3}}(?!\d))"
AFTER_A_NUMBER = r"(?!\.?\d|,\d{3}(?!\d))"
AMOUNT = regex.compile(r"\W?[\d.,]+")
"""A unit may follow one at once, as in 5kg."""


def has_passage(text: str, passage: str) -> bool:
    return passage in text and bool(_whole(passage).search(text))


def opens_with(text: str, passage: str) -> bool:
    return text.startswith(passage) and bool(_whole(passage).match(text))


@lru_cache(1024)
def _whole(passage: str) -> regex.Pattern[str]:
    first, last = passage[:1], passage[-1:]
    before = BEFORE if regex.match(OPENS_A_WORD, first) else ""
    after = AFTER if regex.match(CLOSES_A_WORD, last) and not AMOUNT.fullmatch(passage) else ""
    if first.isdecimal():
        before += BEFORE_A_NUMBER
    if last.isdecimal():
        after += AFTER_A_NUMBER
    return regex.compile(before + regex.escape(passage) + after)


class Reading:
    """Code point by code point, as version 2 of the scorers has it."""

    version: ClassVar[int] = 2

    def normal(self, text: str) -> str:
        return text

    def caseless(self, text: str) -> str:
        return text.lower()

    def has(self, answer: str, passage: str) -> bool:
        return passage in answer

    def starts(self, answer: str, passage: str) -> bool:
        return answer.startswith(passage)

    def words(self, answer: str) -> int:
        return len(answer.split())


@dataclass(frozen=True)
class WordReading(Reading):
    """As a person reads: in whole words, in any script, however an accent is encoded."""

    version: ClassVar[int] = 3
    within_words: bool = False

    def normal(self, text: str) -> str:
        return composed(text)

    def caseless(self, text: str) -> str:
        return fold(text)

    def has(self, answer: str, passage: str) -> bool:
        return passage in answer if self.within_words else has_passage(answer, passage)

    def starts(self, answer: str, passage: str) -> bool:
        return answer.startswith(passage) if self.within_words else opens_with(answer, passage)

    def words(self, answer: str) -> int:
        return word_count(answer)


def reading_of(version: int, within_words: bool) -> Reading:
    return Reading() if version < 3 else WordReading(within_words)
