"""One attempt at a change: what was proposed, and what became of it."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from methods.agent import Arguments
from methods.core.canonical import Json
from methods.core.framework.method import Report
from methods.core.wording import count
from methods.evolve.review import Review

Result = Literal[
    "unfinished",
    "no_proposal",
    "rejected_by_checks",
    "rejected_by_review",
    "no_gain",
    "within_noise",
    "accepted",
]


class Proposal(Arguments, frozen=True, str_strip_whitespace=True, str_max_length=2000):
    hypothesis: str = Field(min_length=1)
    """What is wrong with the instructions, and why this edit mends it."""
    expected_effect: str = Field(min_length=1)
    """What should be seen to change if that is right."""
    counterexample: str = Field(min_length=1)
    """A situation in which the edit should not apply, or would prove wrong."""
    weakness: str | None = None
    """Earlier versions asked for none."""
    regression_risk: str | None = None
    """What it could make worse."""


def citing(weaknesses: Iterable[str]) -> type[Proposal]:
    """The names go into the tool's schema. Left free, a small model writes a sentence."""

    class CitingProposal(Proposal, frozen=True):
        weakness: str = Field(json_schema_extra={"enum": [*weaknesses]})
        """The one that it answers, by its name under `weaknesses`."""

    return CitingProposal


class Attempt(BaseModel):
    number: int
    parent: str
    result: Result = "unfinished"
    reason: str = ""
    proposal: Proposal | None = None
    measured: str = ""
    """What the training trials showed of the weakness that it cites."""
    sha256: str | None = None
    diff: str = ""
    review: Review | None = None
    comparison: dict[str, Json] | None = None
    """With its parent, on the validation cases: aggregates only."""

    @property
    def claim_id(self) -> str:
        return f"claim_attempt_{self.number}"

    @property
    def passed(self) -> bool | None:
        """None unless the comparison with its parent settled its hypothesis."""
        return {"accepted": True, "no_gain": False}.get(self.result)

    def __str__(self) -> str:
        return f"Attempt {self.number}, {self.result.replace('_', ' ')}: {self.reason.rstrip('.')}."

    def for_models(self) -> Json:
        return self.model_dump(exclude={"parent", "sha256", "review"}, exclude_none=True)


class Diagnosis(BaseModel):
    facts: str
    text: str


class EvolveReport(Report):
    attempts: list[Attempt] = []
    diagnosis: Diagnosis | None = None

    def origin(self) -> str:
        kept = sum(attempt.result == "accepted" for attempt in self.attempts)
        return f"The search made {count(len(self.attempts), 'attempt')}, and kept {kept}."

    def notes(self) -> list[str]:
        notes = list(map(str, self.attempts))
        if self.diagnosis:
            notes.append(f"{self.diagnosis.facts} {self.diagnosis.text}".strip())
        return notes
