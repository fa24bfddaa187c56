"""How checks compare and count words."""

from dataclasses import dataclass
from typing import ClassVar

from methods.scoring.passages import has_passage, opens_with
from methods.scoring.words import composed, fold, word_count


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
