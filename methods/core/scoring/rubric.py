"""The `rubric` scorer: weighted criteria and gates, decided by code or by a judge."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self

from pydantic import Field, PrivateAttr, model_validator

from methods.core.canonical import Json, digest
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.records import read_entries
from methods.core.scoring.background import in_background
from methods.core.scoring.base import Score, Scorer
from methods.core.scoring.judges.calibration import Example, takes_requirements
from methods.core.scoring.judges.criteria import (
    REGRESSION,
    VERIFIER,
    Criterion,
    check_names,
    quality,
)
from methods.core.scoring.judges.judge import Item, Judge, Judgement, prompts
from methods.core.scoring.judges.ready import Ready, with_ready_rubric
from methods.core.steps import Steps
from methods.core.trajectory import FOR_JUDGES, Trajectory

JUDGE, ADVISOR = "judge", "advisor"
JUDGING = (JUDGE, ADVISOR)
"""Their calls are the experiment's cost, and neither bundle's."""


class Judged(ABC):
    """A scorer that may call a judge."""

    @abstractmethod
    def judging(self) -> "Rubric | None":
        """The rubric that its judge applies, if these settings need one."""

    def times_judged(self, expected: str) -> int:
        """How often it applies that rubric to a case."""
        return 1


def rubric_of(scorer: Scorer) -> "Rubric | None":
    return scorer.judging() if isinstance(scorer, Judged) else None


class Rubric(Scorer, Judged, frozen=True):
    """Criteria with weights or as gates. The expected answer is optional, as a reference."""

    ready: Ready | None = Field(None, exclude=True)
    """In place of `criteria`: a rubric that comes with Assay, and its model-labelled examples."""
    criteria: list[Criterion] = Field(min_length=1, max_length=50)
    """Each has a name, a check, a weight or `gate`, and for a judge a question and anchors."""
    calibration: str | list[Example | str] | None = None
    """Examples, their file or `labels:RUN`. Without them the result counts as unproven."""
    tolerance: float = Field(0.25, ge=0, lt=1)
    """How far apart a judge's two ratings may be, on a scale from 0 to 1."""
    retries: int = Field(1, ge=0, le=5)
    """How often a judge is asked again before the score is unknown."""
    advisory: bool = False
    """Let a cheaper model, in the role `advisor`, judge during the search."""

    recomputable = False
    _role: str = PrivateAttr(JUDGE)
    _trajectory: Trajectory | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _written_out(cls, settings: Json) -> Json:
        return with_ready_rubric(settings, calibrated=True)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_names(self.criteria)
        if not self.judged and (self.calibration or self.advisory):
            raise ValueError("no criterion is judged, so leave out calibration and advisory")
        if self.advisory and not self.calibration:
            raise ValueError("an advisory judge needs calibration")
        return self

    @property
    def judged(self) -> list[Criterion]:
        return [criterion for criterion in self.criteria if criterion.check == "judge"]

    @property
    def sha256(self) -> str:
        """Of all that decides how a judge rates, which is what a certificate is bound to."""
        settings = self.model_dump(mode="json", include={"criteria", "tolerance", "retries"})
        # No calibration example has a transcript, and only some are asked for their opposite.
        unused = ["transcript", *([] if takes_requirements(self.judge()) else ["opposite"])]
        return digest([settings, {name: t for name, t in prompts().items() if name not in unused}])

    def roles(self) -> set[str]:
        return {JUDGE, ADVISOR} if self.advisory else {JUDGE} if self.judged else set()

    def input_files(self) -> list[str]:
        return [each for each in self._calibrations if isinstance(each, str)]

    @property
    def _calibrations(self) -> list[Example | str]:
        return [self.calibration] if isinstance(self.calibration, str) else self.calibration or []

    def examples(self, files: Mapping[str, bytes]) -> list[Example]:
        for name in set(self.input_files()) - files.keys():
            raise AssayError(f"scorer.calibration: {name} is not a file.")
        return [
            example
            for each in self._calibrations
            for example in (
                read_entries(each, files[each], Example) if isinstance(each, str) else [each]
            )
        ]

    def judge(self, role: str | None = None) -> Judge:
        return Judge(role or self._role, self.judged, self.tolerance, self.retries, self.version)

    def judging(self) -> "Rubric | None":
        return self if self.judged else None

    def judged_by(self, role: str) -> "Rubric":
        copy = self.model_copy()
        copy._role = role
        return copy

    def for_trajectory(self, trajectory: Trajectory | None) -> Self:
        copy = self.model_copy()
        copy._trajectory = trajectory if self.version > 2 else None
        return copy

    def read_trajectory(self, trajectory: Trajectory) -> str:
        return trajectory.as_judged_work()

    def _transcript(self) -> str:
        done = self._trajectory
        if not done or not done.calls or done.is_the_answer:
            return ""
        return done.blind().excerpt(FOR_JUDGES)

    def problem_with(self, expected: str) -> None:
        return None

    def compare(self, answer: str, expected: str) -> Score:
        raise AssayError("A rubric scores only within a run, where its judge can be called.")

    async def grade(self, steps: Steps, key: str, case: Case, answer: str) -> Score:
        work = await in_background(self._extracted, answer) if self.pattern else answer
        return await self.assess(steps, key, case, (work or "").strip(), {})

    async def assess(
        self, steps: Steps, key: str, case: Case, work: str, facts: Mapping[str, float | None]
    ) -> Score:
        """`facts` are the checks that code has made of this work, by name."""
        scores: dict[str, float | None] = {
            each.name: facts.get(REGRESSION if each.check == "regression" else each.name, 0)
            for each in self.criteria
            if each.check != "judge"
        }
        failed = not work or facts.get(VERIFIER) == 0
        barred = failed or any(each.bars(scores.get(each.name)) for each in self.criteria)
        # Work that scores 0 whatever a judge says is not worth a judge's calls.
        judgement = Judgement(scores={each.name: 0.0 for each in self.judged})
        if self.judged and not barred:
            parts = (case.context, case.input, *case.variables.values())
            task = "\n\n".join(filter(None, dict.fromkeys(parts)))
            item = Item(task, work, case.expected, self._transcript())
            judgement = await self.judge().judge(steps, key, item)
        scores |= judgement.scores
        rows = [_row(each, scores[each.name], judgement, barred) for each in self.criteria]
        details = {"checks": {**facts, **scores}, "rubric": rows, "problems": judgement.problems}
        value = 0.0 if barred else quality(self.criteria, scores)
        return Score(value, "", _feedback(rows, judgement), details)


def _row(criterion: Criterion, score: float | None, judgement: Judgement, barred: bool) -> Json:
    name = criterion.name
    return {
        **criterion.model_dump(include={"name", "check", "gate", "question", "scale"}),
        "weight": None if criterion.gate else criterion.weight or 1,
        "score": score,
        "skipped": barred and criterion.check == "judge",
        "ratings": [each[name].model_dump() for each in judgement.ratings if name in each],
    }


def _feedback(rows: list[Json], judgement: Judgement) -> str:
    lines = []
    for row in rows:
        title = row["name"] + (" (a gate)" if row["gate"] else "")
        title += f" [{row['question']}]" if row["question"] else ""
        if row["skipped"]:
            lines.append(f"{title}: not judged, because the work had failed already.")
        elif row["score"] is None:
            why = f", because {judgement.problems[-1]}" if row["check"] == "judge" else ""
            lines.append(f"{title}: unknown{why}.")
        else:
            first = row["ratings"][:1]
            reasons = [each["reason"] for r in first for each in (r, *r["deductions"])]
            lines.append(" ".join([f"{title}: {row['score']:g}.", *reasons]))
    return "\n".join(lines)
