"""What each iteration did. The meta agent, the run's page and its reports all read it."""

import json
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from pydantic import BaseModel, Field, model_validator

from methods.core.framework.lab import Lab
from methods.core.framework.method import Report
from methods.core.wording import shorten

SHOWN_SKILL_CHARACTERS = 100_000


class File(BaseModel):
    path: str
    bytes: int
    sha256: str


class Transcript(BaseModel):
    title: str
    key: str
    ending: str = ""
    turns: int = 0
    tries: int = 0


class Iteration(BaseModel):
    iteration: int
    train: float | None = None
    validation: float | None = None
    failure: str = ""
    in_part: bool = False
    """Whether the budget ended it, so that what it had learned by then was scored."""
    best: bool = False
    skill: str = ""
    bundle: str = ""
    files: list[File] = []
    agents: list[Transcript] = []
    train_scores: list[float] = Field([], exclude=True)
    """Each from before the learner saw that case's batch."""

    @property
    def key(self) -> str:
        return f"iteration/{self.iteration}"

    def __str__(self) -> str:
        marks = [mark for mark, holds in (("best", self.best), ("in part", self.in_part)) if holds]
        name = f"Iteration {self.iteration}" + (f" ({', '.join(marks)})" if marks else "")
        scored = (
            "not validated." if self.validation is None else f"{self.validation:.1%} on validation."
        )
        return f"{name}: {self.failure or scored}"


class MceReport(Report):
    iterations: list[Iteration] = []
    search_stopped_by: str = ""

    @model_validator(mode="after")
    def _best_only_if_known(self) -> Self:
        """The first two releases did not report the score of an iteration that was cut short."""
        for each in self.iterations if self.search_stopped_by else ():
            each.best &= "in_part" in each.model_fields_set
        return self

    def details(self) -> list[str]:
        return list(map(str, self.iterations))


@dataclass
class History:
    lab: Lab
    iterations: list[Iteration] = field(default_factory=list)

    def begin(self) -> Iteration:
        self.iterations.append(Iteration(iteration=len(self.iterations)))
        self.report()
        return self.iterations[-1]

    def as_files(self) -> dict[str, bytes]:
        """The iterations before the present one. Aggregates only, since an agent reads this."""
        earlier, aggregates = self.iterations[:-1], {"iteration", "train", "validation", "failure"}
        summary = json.dumps(
            [self._shown(each).model_dump(include=aggregates) for each in earlier], indent=2
        )
        skills = {f"history/iteration-{i.iteration}/SKILL.md": i.skill for i in earlier if i.skill}
        return {p: text.encode() for p, text in {"history/summary.json": summary, **skills}.items()}

    def report(self) -> None:
        self.lab.report("iterations", [self._shown(each).model_dump() for each in self.iterations])

    def _shown(self, iteration: Iteration) -> Iteration:
        scored = [each for each in self.iterations if each.validation is not None]
        scores, validation = iteration.train_scores, iteration.validation
        shown = {
            "train": round(fmean(scores), 4) if scores else None,
            "validation": None if validation is None else round(validation, 4),
            "best": iteration is max(scored, key=lambda each: each.validation or 0, default=None),
            "skill": shorten(iteration.skill, SHOWN_SKILL_CHARACTERS),
        }
        return iteration.model_copy(update=shown)
