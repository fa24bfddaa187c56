"""A frozen protocol: the normalised settings and the hash of every input."""

from typing import Literal

from pydantic import BaseModel

from labapp.protocols.schema import Budget, Stage
from methods.core.canonical import Json, digest
from methods.core.cases import Split
from methods.core.errors import AssayError
from methods.core.settings import choose, validate
from methods.dialects.spec import ModelSpec
from methods.framework.method import Method
from methods.framework.task import Task
from methods.registry import METHODS, TASKS
from methods.scoring import SCORERS
from methods.scoring.base import Scorer
from methods.stats.guardrails import Guardrail
from methods.stats.verdict import Decision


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
            prompts_sha256=digest(method.prompts()),
            options=method.model_dump(mode="json"),
        )

    def thaw(self) -> Method:
        """The method, if the installed version would take the same steps."""
        method = choose(METHODS, self.name, "method")
        if (method.version, digest(method.prompts())) != (self.version, self.prompts_sha256):
            raise AssayError(
                f"This run was frozen under another version of {self.name}, so it cannot resume. "
                "Its evidence still opens; start a new run to go on.",
                "conflict",
            )
        return method.model_validate(self.options)


class FrozenBaseline(BaseModel, frozen=True):
    sha256: str
    repo: str | None
    protected: list[str]
    max_bytes: int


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


def build_scorer(settings: dict[str, Json]) -> Scorer:
    return validate(choose(SCORERS, settings.get("name"), "scorer"), settings, "scorer")


def build_task(settings: dict[str, Json]) -> Task:
    return validate(choose(TASKS, settings.get("name"), "task"), settings, "task")
