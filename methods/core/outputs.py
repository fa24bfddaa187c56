"""The `outputs` scorer: each of a pipeline's named outputs has a scorer of its own.

It is made of other scorers, and so lies above the registry that finds them.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, SerializeAsAny, model_validator

from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.chat import Reply
from methods.core.registry import SCORERS
from methods.core.scoring.base import Score, Scorer
from methods.core.scoring.judges.criteria import ANSWERED, SCORE, CheckName
from methods.core.scoring.rubric import ADVISOR, Judged, Rubric, rubric_of
from methods.core.settings import choose, validate
from methods.core.steps import Steps
from methods.core.tool_answers import RETURNED, fields_of, whole_answer
from methods.core.trajectory import Trajectory

MISSING = Score(None, "", "Unknown: no output has this name.")
"""Not 0, or a misspelt name would score the same on both sides and pass any gate."""


def _built(written: Json) -> Scorer:
    settings = written if isinstance(written, dict) else {"name": written}
    return validate(choose(SCORERS, settings.get("name"), "scorer"), settings, "scorer.outputs")


class Output(BaseModel, frozen=True, extra="forbid"):
    name: CheckName
    scorer: Annotated[SerializeAsAny[Scorer], BeforeValidator(_built)]
    weight: float = Field(1, ge=0, le=10**6)


class Outputs(Scorer, Judged, frozen=True):
    """The weighted mean over an application's named outputs. A guardrail can name each."""

    title = "Several outputs"
    outputs: list[Output] = Field(min_length=1, max_length=20)
    """Each has a `name`, a `scorer` and a `weight`, which is 0 for one that is only guarded."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names, parts = self.own_checks(""), [each.scorer for each in self.outputs]
        if len({*names} - {SCORE, ANSWERED}) < len(names):
            raise ValueError(f"each output needs a name of its own, not {SCORE} or {ANSWERED}")
        if not any(each.weight for each in self.outputs):
            raise ValueError("at least one output needs a weight")
        if self.pattern:
            raise ValueError("give `pattern` to an output's own scorer")
        if any(part.pairwise or isinstance(part, Outputs) for part in parts):
            raise ValueError("an output's scorer must give a score to one text")
        if sum(bool(rubric_of(part)) for part in parts) > 1 or ADVISOR in self.roles():
            raise ValueError("one output at most can be judged, and with no advisor")
        return self

    @property
    def recomputable(self) -> bool:  # type: ignore[override]
        return all(each.scorer.recomputable for each in self.outputs)

    def with_parts(self, change: Callable[[Scorer], Scorer]) -> Self:
        changed = [e.model_copy(update={"scorer": change(e.scorer)}) for e in self.outputs]
        return self.model_copy(update={"outputs": changed})

    def for_trajectory(self, trajectory: Trajectory | None) -> Self:
        return self.with_parts(lambda part: part.for_trajectory(trajectory)) if trajectory else self

    def tools_checked(self, expected: str) -> set[str]:
        return set().union(*(o.scorer.tools_checked(its) for o, its in self._wanted(expected)))

    def needs_trajectory(self, expected: str) -> bool:
        return any(each.scorer.needs_trajectory(wanted) for each, wanted in self._wanted(expected))

    def roles(self) -> set[str]:
        return {role for each in self.outputs for role in each.scorer.roles()}

    def judging(self) -> Rubric | None:
        return next(filter(None, (rubric_of(each.scorer) for each in self.outputs)), None)

    def input_files(self) -> list[str]:
        return [name for each in self.outputs for name in each.scorer.input_files()]

    def own_checks(self, expected: str) -> list[str]:
        return [each.name for each in self.outputs]

    def _wanted(self, expected: str) -> list[tuple[Output, str]]:
        """An object gives each output's expected value by name. Anything else is the first's."""
        by_name = fields_of(expected)
        if not by_name.keys() & set(self.own_checks(expected)):
            by_name = {self.outputs[0].name: expected}
        return [(each, by_name.get(each.name, "")) for each in self.outputs]

    def times_judged(self, expected: str) -> int:
        return sum(
            each.scorer.times_judged(wanted)
            for each, wanted in self._wanted(expected)
            if isinstance(each.scorer, Judged) and each.scorer.roles()
        )

    def problem_with(self, expected: str) -> str | None:
        found = ((e.name, e.scorer.problem_with(wanted)) for e, wanted in self._wanted(expected))
        return next((f"for {name}, {problem}" for name, problem in found if problem), None)

    def shown_answer(self, expected: str) -> str:
        first, wanted = self._wanted(expected)[0]
        return first.scorer.shown_answer(wanted)

    def read(self, reply: Reply) -> str:
        fields = fields_of(reply.text)
        if self.version > 2:
            fields |= fields_of(reply.outputs.get(RETURNED, ""))
        return json.dumps({"answer": whole_answer(reply), **fields, **reply.outputs})

    def _given(self, answer: str) -> Mapping[str, str]:
        return fields_of(answer) or {self.outputs[0].name: answer}  # A control gives bare text.

    def compare(self, answer: str, expected: str) -> Score:
        given = self._given(answer)
        return self._total(
            [
                each.scorer.score(given[each.name], wanted) if each.name in given else MISSING
                for each, wanted in self._wanted(expected)
            ]
        )

    async def grade(self, steps: Steps, key: str, case: Case, answer: str) -> Score:
        given = self._given(answer)

        async def one(output: Output, wanted: str) -> Score:
            if output.name not in given:
                return MISSING
            place, asked = f"{key}/output/{output.name}", replace(case, expected=wanted)
            return await output.scorer.grade(steps, place, asked, given[output.name])

        return self._total([await one(*each) for each in self._wanted(case.expected)])

    def _total(self, scores: Sequence[Score]) -> Score:
        rows: list[Json] = [
            {"name": each.name, "weight": each.weight, "score": score.value, "why": score.feedback}
            for each, score in zip(self.outputs, scores, strict=True)
        ]
        values, weights = ([row[k] for row in rows if row["weight"]] for k in ("score", "weight"))
        return Score(
            None if None in values else fmean(values, weights),
            scores[0].extracted,
            "\n".join(f"{row['name']}: {row['why']}" for row in rows),
            {"checks": {row["name"]: row["score"] for row in rows}, "each": rows},
        )
