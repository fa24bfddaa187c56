"""What a `gepa` search reports of each iteration."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from methods.core.framework.method import Report

Result = Literal["unfinished", "skipped", "refused", "no_gain", "accepted"]


@dataclass
class Iteration:
    number: int
    result: Result = "unfinished"
    reason: str = ""
    parent: int = 0
    """The iteration that made the parent; 0 is the baseline."""
    path: str = ""
    sha256: str = ""
    before: float | None = None
    after: float | None = None
    """The mean scores of parent and rewrite on the iteration's training cases."""
    validation: float | None = None

    def __str__(self) -> str:
        scored = "" if self.validation is None else f", {self.validation:.1%} on validation"
        result = self.result.replace("_", " ")
        return f"Iteration {self.number}: {result}{scored}. {self.reason}".rstrip()


class Iterations(BaseModel):
    iterations: list[Iteration] = []
    refused: dict[str, int] = {}
    ending: str = ""


class GepaReport(Report):
    gepa: Iterations = Iterations()

    def details(self) -> list[str]:
        return list(map(str, self.gepa.iterations))
