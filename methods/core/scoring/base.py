"""What every scorer shares: its settings, and the pattern that extracts an answer."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, BaseModel

from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.chat import Reply
from methods.core.scoring import version_1
from methods.core.scoring.background import in_background
from methods.core.scoring.patterns import compiles, last_match
from methods.core.steps import Steps
from methods.core.tool_answers import whole_answer
from methods.core.trajectory import Trajectory
from methods.core.wording import shorten

MISMATCH = "{what} should be {right}, not {got}"
"""A small reflector took "is X, not Y" to mean that X is right."""


@dataclass(frozen=True)
class Score:
    value: float | None
    extracted: str
    feedback: str
    details: Mapping[str, Json] = field(default_factory=dict)


def pass_or_fail(passed: bool, extracted: str, expected: str) -> Score:
    if passed:
        return Score(1.0, extracted, "Correct.")
    got, wanted = shorten(extracted, 300), shorten(expected, 2000)
    return Score(0.0, extracted, f"Wrong: the answer was {got!r}, and {wanted!r} was expected.")


class Scorer(
    BaseModel,
    frozen=True,
    extra="forbid",
    use_attribute_docstrings=True,
    coerce_numbers_to_str=True,
):
    """Scores an answer from 0 to 1. Its fields are its settings, and it needs one method:

    class FirstWord(Scorer, frozen=True):
        def compare(self, answer, expected):
            word = answer.partition(" ")[0]
            return Score(float(word == expected), word, f"It began with {word}.")
    """

    title: ClassVar[str] = ""
    """Its plain name on pages, if its name will not do."""
    name: str
    version: Literal[1, 2, 3] = 3
    """Set when the protocol is frozen. A run is always scored as it was then."""
    pattern: Annotated[str, AfterValidator(compiles)] | None = None
    """A regular expression that extracts the answer: the first group of its last match."""

    recomputable: ClassVar[bool] = True
    """Whether `score` alone gives the result again from a recorded reply."""
    pairwise: ClassVar[bool] = False
    """Whether people compare the two sides' replies, so that neither has a score of its own."""

    @abstractmethod
    def compare(self, answer: str, expected: str) -> Score: ...

    def _last_match(self, pattern: str, text: str) -> str | None:
        return (version_1.last_match if self.version == 1 else last_match)(pattern, text)

    def _extracted(self, answer: str) -> str | None:
        return self._last_match(self.pattern, answer) if self.pattern else answer

    def read(self, reply: Reply) -> str:
        """The answer that it scores."""
        return reply.text if self.version == 1 else whole_answer(reply)

    def score(self, answer: str, expected: str) -> Score:
        extracted = self._extracted(answer)
        if extracted is None:
            return Score(0.0, "", f"Wrong: nothing in the answer matches {self.pattern!r}.")
        return self.compare(extracted.strip(), expected.strip())

    async def grade(self, steps: Steps, key: str, case: Case, answer: str) -> Score:
        """Score within a run. Scorers that have outside effects take their steps here."""
        return await in_background(self.score, answer, case.expected)

    def for_case(self, case: Case) -> "Scorer":
        """Itself, unless the case brings something that bears on its score, such as tools."""
        return self

    def for_trajectory(self, trajectory: Trajectory | None) -> "Scorer":
        """Itself, unless it also scores what the agent did on the way to its answer."""
        return self

    def needs_trajectory(self, expected: str) -> bool:
        """Whether it cannot score this case by an answer alone."""
        return False

    def read_trajectory(self, trajectory: Trajectory) -> str:
        """The answer that it scores where no one reply is the answer.

        A judge or a function reads the whole conversation. A scorer that matches text reads only
        the agent's words, or what the user and the tools said would earn the agent points.
        """
        return trajectory.said if self.recomputable else trajectory.transcript()

    def roles(self) -> set[str]:
        """The models that it calls."""
        return set()

    def own_checks(self, expected: str) -> list[str]:
        """The names of a case's checks, where cases differ in them."""
        return []

    def tools_checked(self, expected: str) -> set[str]:
        """Those that its checks on an agent's calls name."""
        return set()

    def input_files(self) -> list[str]:
        """Files that these settings name. They are frozen with the protocol."""
        return []

    def problem_with(self, expected: str) -> str | None:
        """Why no answer could be scored against this expected value."""
        return None if expected.strip() else "the expected answer is empty"

    def shown_answer(self, expected: str) -> str:
        """The text that a right reply would be."""
        return expected

    def choices(self) -> list[str]:
        """Every answer that there can be, if the user has listed them."""
        return []

    def wants_answer_alone(self) -> bool:
        """Whether words around the right answer would lose points."""
        return False

    def leniently(self) -> "Scorer | None":
        """Its most forgiving form as to format alone, if it has one."""
        return None
