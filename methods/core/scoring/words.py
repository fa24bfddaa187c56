"""Finding and counting whole words, in scripts with and without spaces."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
SPACED_LETTER = rf"[^\W{UNSPACED}]"
MINUS = "-−–‐‑‒﹣－"
SIGN = rf"(?:(?<!{SPACED_LETTER}|[)%°{MINUS}])[{MINUS}]|(?<!\S)—)"
"""A dash is a sign only where it cannot be a hyphen, so that "2020-2021" ends in 2021."""

WORD = regex.compile(
    rf"(?=\w)[{UNSPACED}]\p{{M}}*"
    rf"|(?:{SIGN})?(?:(?<![\w.])\.)?\d+(?:,\d{{3}}(?!\d)|[./:]\d+)*{SPACED_LETTER}*"
    rf"|{SPACED_LETTER}+"
)
UNSPACED_LETTER = regex.compile(rf"(?=\p{{L}})[{UNSPACED}]")
PLAIN_NUMBER = str.maketrans(dict.fromkeys(MINUS + "—", "-") | {",": ""})


def composed(text: str) -> str:
    """With each accent encoded in one way."""
    return unicodedata.normalize("NFC", text)


def fold(text: str) -> str:
    """Letter case and the way an accent is encoded make no other answer."""
    return composed(text.casefold())


def words(text: str) -> list[str]:
    """A number is one word, with its sign. Scripts without spaces count by the character."""
    return [word.translate(PLAIN_NUMBER) for word in WORD.findall(text)]


def word_count(text: str) -> int:
    """What stands between spaces is a word, and so is each character of a script without them."""

    def count(token: str) -> int:
        spaced, characters = UNSPACED_LETTER.subn(" ", token)
        return max(1, int(characters) + sum(any(map(str.isalnum, each)) for each in spaced.split()))

    return sum(map(count, text.split()))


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
