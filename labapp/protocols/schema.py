"""A protocol as its author writes it. docs/reference/protocols.md explains each key."""

from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from labapp.datasets.reading import Reading
from labapp.datasets.splits import Ratios
from methods.core.address import file_of, is_address
from methods.core.bundle import is_plain_path
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.form import Role, Syntax
from methods.core.registry import USUAL_METHOD, WRITTEN_METHOD
from methods.core.rendering.checks import USUAL_MAX_BYTES
from methods.core.request_settings import RequestSettings
from methods.core.settings import Section, read_yaml, validate
from methods.core.spend import Budget
from methods.core.stats.decision import Decision
from methods.core.stats.guardrails import Guardrail
from methods.core.wording import suggest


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
Names = Annotated[list[str], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
Revision = Annotated[str, Field(min_length=1, max_length=300)]
MAX_CHARACTERS = 1_000_000
Stage = Literal["smoke", "calibration", "aa"]


class Baseline(Section, frozen=True):
    repo: str | None = None
    ref: Revision | None = None
    dir: str | None = None
    text: dict[InsidePath, str] | None = None
    files: list[InsidePath] = Field([], max_length=100)
    change: list[InsidePath] = Field([], max_length=100)
    """Those that a method may change, if not all."""
    tools: InsidePath | None = None
    """A file of function definitions, sent with each call."""
    model: InsidePath | None = None
    """The address of the string that names the application's model."""
    template: Syntax | dict[InsidePath, Syntax] | None = None
    """How the application fills in variables, for every entry or by entry."""
    roles: dict[InsidePath, Role] = {}
    values: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = {}
    """For variables that no column fills."""
    protected: list[Annotated[str, Field(min_length=1)]] = []
    max_bytes: int = Field(USUAL_MAX_BYTES, ge=1, le=100 * 2**20)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self.exactly_one("repo", "dir", "text")
        if not (self.prompts or self.tools) or len(set(self.prompts)) < len(self.prompts):
            raise ValueError("files must name at least one prompt file, and each only once")
        if self.model and not is_address(self.model):
            raise ValueError("`model` is the address of a string, such as settings.py#MODEL")
        if self.ref and self.repo is None:
            raise ValueError("`ref` names a revision, so it needs `repo`")
        for key in [*self.roles, *(self.template if isinstance(self.template, dict) else ())]:
            if key not in self.prompts:
                raise ValueError(f"{key!r} is not among `files`. {suggest(key, self.prompts)}")
        return self

    @property
    def prompts(self) -> tuple[str, ...]:
        others = {self.tools, file_of(self.model or "")}
        return tuple(self.files or [path for path in self.text or () if path not in others])


class Draft(Section, frozen=True):
    dir: str | None = None
    text: dict[InsidePath, str] | None = None
    ref: Revision | None = None
    """A revision of the baseline's repository."""
    whole: bool | None = None
    """Whether a file that it lacks is removed. By default, only for a `ref` or a git checkout."""
    model: Names = Field([], max_length=20)
    """In the target's place. Several are compared on validation."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.has_files or not self.model:
            self.exactly_one("dir", "text", "ref")
        if self.has_files and len(self.model) > 1:
            raise ValueError("with files, name one model; `options.conditions` takes more of both")
        return self

    @property
    def has_files(self) -> bool:
        return (self.dir, self.text, self.ref) != (None, None, None)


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
    unanswered: Literal["refuse", "drop"] = "refuse"
    """What to do with a case that has no expected answer, where the scorer needs one."""
    failure_kinds: str | None = Field(None, pattern=r"^[0-9a-f]{12}$")
    """A run of `assay failures`, whose kinds become slices."""

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        self.exactly_one("heldout", "file", "dataset", "protocol")
        for_any = {"duplicates", "unanswered", "failure_kinds"}
        for name in ("dataset", "protocol"):
            if getattr(self, name) and self.model_fields_set - {name, *for_any}:
                raise ValueError(f"a `{name}` is read and split already, so it takes no other key")
        if bool(self.file) != bool(self.split) or (self.file and (self.train or self.validation)):
            raise ValueError("give either a file for each split, or `file` with `split`")
        return self


class Omission(Section, frozen=True):
    """A part of another tool's suite that an import left out."""

    what: str = Field(min_length=1)
    acknowledged: StrictBool = False


class Protocol(Section, frozen=True):
    question: str = Field(min_length=1, max_length=4000)
    method: str
    """Without one, a `candidate` is tested, or else the usual method searches."""
    options: Annotated[dict[str, Json], BeforeValidator(lambda value: value or {})] = {}
    task: Named | None = None
    models: dict[str, str] = {}
    baseline: Baseline | None = None
    candidate: Draft | None = None
    request: RequestSettings | None = None
    data: Data | None = None
    scorer: Named | None = None
    """Without one, it is chosen from the cases."""
    budget: Budget
    decision: Decision = Decision()
    guardrails: list[Guardrail] = Field([], max_length=50)
    aa: StrictBool | Annotated[int, Field(ge=5)] | None = None
    """Whether to run the A/A stage, or on how many training groups."""
    stop_after: Stage | None = None
    seed: int = Field(1, ge=0, lt=2**63)
    reuse: StrictBool = True
    """Whether replies that earlier runs recorded are used again."""
    not_carried_over: Annotated[list[Omission], BeforeValidator(lambda value: value or [])] = []

    @model_validator(mode="before")
    @classmethod
    def _with_a_method(cls, written: Json) -> Json:
        if not isinstance(written, dict) or "method" in written:
            return written
        return {**written, "method": WRITTEN_METHOD if written.get("candidate") else USUAL_METHOD}

    @model_validator(mode="after")
    def _by_todays_rules(self) -> Self:
        if "version" in (self.scorer or ()) or "version" in self.decision.model_fields_set:
            raise ValueError("`version` is set when the protocol is frozen, so leave it out")
        return self


def parse_protocol(text: str) -> Protocol:
    return validate(Protocol, read_protocol_keys(text))


def read_protocol_keys(text: str) -> dict[str, Json]:
    """As they are written, with none of them checked."""
    if len(text) > MAX_CHARACTERS:
        raise AssayError(f"The protocol is longer than the limit of {MAX_CHARACTERS:,} characters.")
    document = read_yaml(text, "The protocol")
    if not isinstance(document, dict):
        raise AssayError("A protocol is a YAML mapping of keys. `assay init` writes one to copy.")
    return document
