"""Finding a passage as whole words, so that "unsafe" does not contain "safe"."""

from functools import lru_cache

import regex

from methods.scoring.words import SIGN, UNSPACED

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
