"""The base class of scorers that match a reply against an expected answer."""

from dataclasses import replace
from typing import ClassVar

from methods.core.cases import Case
from methods.core.scoring.answers import acceptable_answers, python_as_json
from methods.core.scoring.base import Score, Scorer
from methods.core.scoring.decoration import bare, gist, with_backtick_fences
from methods.core.steps import Steps
from methods.core.wording import first_few, shorten

SHORT = 2000
"""Characters. So few are compared in less time than it takes to hand them to a thread."""


class Matcher(Scorer, frozen=True):
    """A scorer whose expected value is an answer, or a list of acceptable ones."""

    lenient: bool = False
    """Overlook format, such as emphasis, a closing full stop or words that lead up to it."""

    is_quick: ClassVar[bool] = False
    """Whether a short answer is always soon compared."""
    reads_prose: ClassVar[bool] = False
    """Whether it finds the answer among other words, at its usual settings."""

    def score(self, answer: str, expected: str) -> Score:
        if self.version == 1:
            return super().score(answer, expected)
        extracted = self._extracted(answer)
        if extracted is None and not self.lenient:
            return super().score(answer, expected)
        given, wanted = (answer if extracted is None else extracted).strip(), self.wanted(expected)
        readings = dict.fromkeys(
            [given, *self.lenient_readings(self._fenced_alike(given))] if self.lenient else [given]
        )
        scores = [self.compare(one, other) for one in readings for other in wanted or [expected]]
        best = max(scores, key=_rank)
        if len(wanted) > 1 and best.value != 1:
            listed = first_few([repr(shorten(each, 200)) for each in wanted])
            return replace(best, feedback=f"{best.feedback} Any of these is right: {listed}.")
        return best

    async def grade(self, steps: Steps, key: str, case: Case, answer: str) -> Score:
        if self.is_quick and not self.pattern and len(answer + case.expected) < SHORT:
            return self.score(answer, case.expected)
        return await super().grade(steps, key, case, answer)

    def wants_answer_alone(self) -> bool:
        return not (self.reads_prose or self.lenient or self.pattern)

    def _fenced_alike(self, answer: str) -> str:
        return answer if self.version < 3 else with_backtick_fences(answer)

    def _as_json(self, expected: str) -> str:
        return expected if self.version < 3 else python_as_json(expected)

    def listed(self, expected: str) -> list[str]:
        """The acceptable answers, as they are written."""
        return acceptable_answers(expected)

    def wanted(self, expected: str) -> list[str]:
        """The acceptable answers, as they are compared: through the pattern, where it matches."""
        return [
            (each if self.is_final(each) else self._extracted(each) or each).strip()
            for each in self.listed(self._as_json(expected))
        ]

    def is_final(self, expected: str) -> bool:
        """Whether this is plainly the answer itself, which a pattern could only mangle."""
        return False

    def lenient_readings(self, answer: str) -> list[str]:
        return [bare(answer), gist(answer)]

    def problem_with(self, expected: str) -> str | None:
        if self.version == 1:
            return self.problem_with_answer(expected)
        if not (wanted := self.wanted(expected)):
            return 'the expected value lists no answer (for a literal [], write ["[]"])'
        return next(filter(None, map(self.problem_with_answer, wanted)), None)

    def problem_with_answer(self, expected: str) -> str | None:
        return super().problem_with(expected)

    def shown_answer(self, expected: str) -> str:
        if self.version == 1:
            return expected
        return next(iter(self.listed(self._as_json(expected))), expected)

    def leniently(self) -> Scorer | None:
        return None if self.version == 1 else self.model_copy(update={"lenient": True})


def _rank(score: Score) -> tuple[bool, bool, float]:
    """An unknown score might be full marks, so only full marks come before it."""
    return score.value == 1, score.value is None, score.value or 0
