"""A frozen protocol: the normalised settings and the hash of every input."""

from typing import Literal

from pydantic import BaseModel, field_validator

from labapp.protocols.schema import Stage
from methods.core.canonical import Json, digest
from methods.core.cases import Split
from methods.core.errors import AssayError
from methods.core.settings import choose, validate
from methods.core.spend import Budget
from methods.dialects.spec import ModelSpec
from methods.framework.method import Method
from methods.framework.task import Task
from methods.registry import METHODS, SCORERS, TASKS
from methods.scoring.base import Scorer
from methods.stats.decision import Decision
from methods.stats.guardrails import Guardrail


class FrozenMethod(BaseModel, frozen=True):
    name: str
    version: int
    prompts_sha256: str
    options: dict[str, Json]

    @classmethod
    def of(cls, method: Method) -> "FrozenMethod":
        return cls(
            name=method.name,
            version=method.version,
            prompts_sha256=digest(method.frozen_prompts()),
            options=method.model_dump(mode="json"),
        )

    def thaw(self) -> Method:
        """The method, if the installed version would take the same steps."""
        kind = choose(METHODS, self.name, "method").as_of(self.version)
        method = kind.model_validate(self.options) if kind.version == self.version else None
        if not method or digest(method.frozen_prompts()) != self.prompts_sha256:
            raise AssayError(
                f"This run was frozen under another version of {self.name}, so it cannot resume. "
                "Its evidence still opens; start a new run to go on.",
                "conflict",
            )
        return method


class FrozenBaseline(BaseModel, frozen=True):
    sha256: str
    repo: str | None
    protected: list[str]
    max_bytes: int
    unknown_filling: list[str] = []
    """The prompts to which no candidate may add a brace, since nothing says how they are filled."""
    rules_version: int = 2
    """Of the checks on candidates. The first two releases froze none."""


class Frozen(BaseModel, frozen=True):
    format: Literal[1] = 1
    question: str
    method: FrozenMethod
    task: dict[str, Json]
    scorer: dict[str, Json]
    models: dict[str, ModelSpec]
    """By role, with stand-ins resolved."""
    baseline: FrozenBaseline | None
    draft: str | None
    cases: dict[Split, str]
    files: dict[str, str]
    pins: dict[str, Json] = {}
    """Hashes of what an operator has installed and the run relies on."""
    budget: Budget
    decision: Decision
    seed: int
    guardrails: list[Guardrail] = []
    aa_groups: int = 0
    stop_after: Stage | None = None

    @field_validator("scorer", "decision", mode="before")
    @classmethod
    def _first_unless_stated(cls, settings: Json) -> Json:
        """The first release froze no version."""
        return {"version": 1, **settings} if isinstance(settings, dict) else settings

    @property
    def method_class(self) -> type[Method]:
        """A run outlives the package of its method or task, and then has the base class's hooks."""
        return METHODS.get(self.method.name, Method)

    @property
    def task_class(self) -> type[Task]:
        return TASKS.get(self.task["name"], Task)

    @property
    def baseline_alone(self) -> bool:
        return self.method_class.baseline_alone

    @property
    def is_pairwise(self) -> bool:
        return SCORERS.get(self.scorer["name"], Scorer).pairwise

    @property
    def rubric_sha256(self) -> str | None:
        """What a judge's certificate must be bound to. None when nothing is judged."""
        return str(self.pins["rubric"]) if "rubric" in self.pins else None

    @property
    def judge_is_uncalibrated(self) -> bool:
        if self.rubric_sha256 and "calibration" not in self.scorer:  # One of its parts is judged.
            return not getattr(build_scorer(self.scorer).judging(), "calibration", None)
        return bool(self.rubric_sha256) and not self.scorer["calibration"]

    @property
    def is_paid(self) -> bool:
        """Whether every model has a price above 0, so that costs can be told in dollars."""
        return all(model.input_price or model.output_price for model in self.models.values())


def build_scorer(settings: dict[str, Json]) -> Scorer:
    return validate(choose(SCORERS, settings.get("name"), "scorer"), settings, "scorer")


def build_task(settings: dict[str, Json]) -> Task:
    return validate(choose(TASKS, settings.get("name"), "task"), settings, "task")
