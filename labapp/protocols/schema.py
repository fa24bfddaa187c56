"""A protocol as its author writes it. docs/protocols.md explains each key."""

from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StrictBool, model_validator

from labapp.datasets.reading import Reading
from methods.core.bundle import is_plain_path
from methods.core.canonical import Json
from methods.stats.guardrails import Guardrail
from methods.stats.verdict import Decision


def _inside(written: str) -> str:
    path = PurePosixPath(written).as_posix()
    if not is_plain_path(path):
        raise ValueError(f"{written!r} must be a relative path that stays inside its folder")
    return path


InsidePath = Annotated[str, AfterValidator(_inside)]
Named = Annotated[
    dict[str, Json], BeforeValidator(lambda v: {"name": v} if isinstance(v, str) else v)
]
"""`exact` is short for `{name: exact}`."""
Stage = Literal["smoke", "calibration", "aa"]


class Section(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    def exactly_one(self, *names: str) -> None:
        if sum(getattr(self, name) is not None for name in names) != 1:
            raise ValueError(f"give exactly one of {', '.join(names)}")


class Baseline(Section, frozen=True):
    repo: str | None = None
    dir: str | None = None
    text: dict[InsidePath, str] | None = None
    files: list[InsidePath] = Field([], max_length=100)
    protected: list[Annotated[str, Field(min_length=1)]] = []
    max_bytes: int = Field(2 * 2**20, ge=1, le=100 * 2**20)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self.exactly_one("repo", "dir", "text")
        if not self.prompts or len(set(self.prompts)) < len(self.prompts):
            raise ValueError("files must name at least one prompt file, and each only once")
        return self

    @property
    def prompts(self) -> tuple[str, ...]:
        return tuple(self.files or self.text or ())


class Draft(Section, frozen=True):
    dir: str | None = None
    text: dict[InsidePath, str] | None = None
    whole: bool | None = None
    """Whether a file that it lacks is removed. By default, only if `dir` is a git checkout."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self.exactly_one("dir", "text")
        return self


class Ratios(Section, frozen=True):
    train: float = Field(0, ge=0, le=1)
    validation: float = Field(0, ge=0, le=1)
    heldout: float = Field(gt=0, le=1)
    seed: int = 0
    """Apart from the run's seed, so that a new run does not move cases between splits."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        total = self.train + self.validation + self.heldout
        if abs(total - 1) > 0.011:
            raise ValueError(f"the shares add up to {total:g}, not 1")
        return self


class Data(Reading, Section, frozen=True):
    train: str | None = None
    validation: str | None = None
    heldout: str | None = None
    file: str | None = None
    split: Ratios | None = None
    dataset: str | None = None
    """An uploaded data set, which comes read and split."""
    protocol: str | None = Field(None, pattern=r"^[0-9a-f]{8,64}$")
    """An earlier frozen protocol, by its hash, whose cases are used again."""
    duplicates: Literal["refuse", "drop"] = "refuse"

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        self.exactly_one("heldout", "file", "dataset", "protocol")
        for name in ("dataset", "protocol"):
            if getattr(self, name) and self.model_fields_set - {name, "duplicates"}:
                raise ValueError(f"a `{name}` is read and split already, so it takes no other key")
        if bool(self.file) != bool(self.split) or (self.file and (self.train or self.validation)):
            raise ValueError("give either a file for each split, or `file` with `split`")
        return self


class Budget(Section, frozen=True):
    calls: int | None = Field(None, ge=0, le=10**9)
    usd: Decimal | None = Field(None, ge=0, le=10**6)
    tokens: int | None = Field(None, ge=0, le=10**13)
    tool_calls: int | None = Field(None, ge=0, le=10**9)
    minutes: float | None = Field(None, gt=0, le=10**6)

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.calls is None and self.usd is None:
            raise ValueError("calls or usd is required")
        return self


class Protocol(Section, frozen=True):
    question: str = Field(min_length=1, max_length=4000)
    method: str
    options: Annotated[dict[str, Json], BeforeValidator(lambda value: value or {})] = {}
    task: Named | None = None
    models: dict[str, str] = {}
    baseline: Baseline | None = None
    candidate: Draft | None = None
    data: Data | None = None
    scorer: Named = {"name": "exact"}
    budget: Budget
    decision: Decision = Decision()
    guardrails: list[Guardrail] = Field([], max_length=50)
    aa: StrictBool | Annotated[int, Field(ge=5)] | None = None
    """Whether to run the A/A stage, or on how many training groups."""
    stop_after: Stage | None = None
    seed: int = Field(1, ge=0, lt=2**63)
