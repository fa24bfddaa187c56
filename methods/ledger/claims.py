"""The records of a claim ledger. The rules that connect them are in ledger.py."""

import math
import operator
import shlex
from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from methods.core.canonical import Json

ROOT = "claim_root"

Kind = Literal["scientific", "instrument", "diagnostic", "control"]
Relation = Literal[
    "refines", "alternate", "instrument_of", "diagnostic_of", "control_for", "succeeds"
]
Closed = Literal[
    "supported", "falsified", "weakened", "superseded", "unresolved", "instrument_limited"
]

OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _type_of(value: Json) -> type | None:
    if isinstance(value, bool | str):
        return type(value)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return float
    return None


class Condition(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A test of one value in a JSON document."""

    path: str = Field(min_length=1, description="A dotted path, such as fit.slope or errors.0")
    op: Literal["==", "!=", "<", "<=", ">", ">="]
    value: bool | int | float | str
    aspect: str | None = Field(None, description="What of an instrument this check covers")

    @model_validator(mode="after")
    def _orders_numbers_only(self) -> Self:
        # "3.9" in quotes would fail on every result, and a contract cannot be edited.
        if self.op not in ("==", "!=") and _type_of(self.value) is not float:
            raise ValueError(f"{self.op} compares numbers, and {self.value!r} is not one")
        return self

    def find(self, document: Json, missing: Json = None) -> Json:
        for part in self.path.split("."):
            if isinstance(document, list):
                document = {str(index): item for index, item in enumerate(document)}
            if not isinstance(document, dict) or part not in document:
                return missing
            document = document[part]
        return document

    def is_present(self, document: Json) -> bool:
        return self.find(document, missing=...) is not ...

    def holds(self, document: Json) -> bool:
        """A missing or non-finite value fails every test, and true is not 1."""
        found = self.find(document)
        comparable = _type_of(found) is _type_of(self.value)
        return comparable and bool(OPERATORS[self.op](found, self.value))

    def __str__(self) -> str:
        return f"{self.path} {self.op} {self.value!r}"


def failing(conditions: Sequence[Condition], document: Json) -> list[str]:
    """The conditions that do not hold, in words. A list holds when this is empty."""
    return [
        f"{each} (found {each.find(document)!r:.80})"
        if each.is_present(document)
        else f"{each} (missing)"
        for each in conditions
        if not each.holds(document)
    ]


class Binding(BaseModel, frozen=True, extra="forbid"):
    """The only ways in which one program may be run as evidence."""

    capability: str
    program: str = Field(min_length=1, description="The program's path in the workspace")
    files: tuple[str, ...] = Field((), description="Other files that it reads; sealed with it")
    commissioning_args: tuple[str, ...] = Field((), description="What follows the program in argv")
    scientific_args: tuple[tuple[str, ...], ...] = Field(
        min_length=1, description="The same, for each scientific run that is allowed"
    )


class Command(BaseModel, frozen=True):
    """A capability's evidence run."""

    capability: str
    program: str
    args: tuple[str, ...]
    sources: dict[str, str] = {}
    """The hashes of the program and of its binding's files, by path."""

    def __str__(self) -> str:
        return shlex.join([self.program, *self.args])


class Contract(BaseModel, frozen=True, extra="forbid"):
    """What would support or falsify a claim, written before its evidence."""

    observable: str
    decision_rule: str
    expected_outcomes: str = ""
    required_observation: str = ""
    uncertainty_criterion: str = ""
    inconclusive_conditions: str = ""
    supports_if: tuple[Condition, ...] = Field(min_length=1)
    falsifies_if: tuple[Condition, ...] = Field(min_length=1)
    checks: tuple[Condition, ...] = ()
    bindings: tuple[Binding, ...] = ()


class Execution(BaseModel, frozen=True):
    """Work that named a claim. The harness writes this record; no agent can."""

    step: str
    contract: int
    """The contract's version when it began; 0 when there was none."""
    succeeded: bool = False
    outputs: dict[str, str] = {}
    """The files it wrote, by path, with their hashes."""
    copies: dict[str, str] = {}
    """Outputs that it cannot be shown to have computed, with where their bytes came from."""
    command: Command | None = None
    provenance: dict[str, Json] = {}


class Evidence(BaseModel, frozen=True):
    path: str
    sha256: str
    sufficient: bool
    contract: int
    step: str = ""
    """The execution that makes it sufficient."""
    provenance: dict[str, Json] = {}
    """Where the file came from, as the harness saw it."""


class Claim(BaseModel):
    id: str
    statement: str
    kind: Kind = "scientific"
    parent: str | None = None
    relation: Relation | None = None
    rationale: str = ""
    status: Literal["open"] | Closed = "open"
    reason: str = ""
    contracts: list[Contract] = []
    executions: list[Execution] = []
    evidence: list[Evidence] = []
    history: list[str] = []

    @property
    def qualifying(self) -> list[Execution]:
        """The successful executions that began under the current contract."""
        version = len(self.contracts)
        return [run for run in self.executions if run.succeeded and run.contract == version > 0]

    @property
    def contract_changed_late(self) -> bool:
        work: list[Execution | Evidence] = [*self.executions, *self.evidence]
        return any(0 < record.contract < len(self.contracts) for record in work)


Source = Literal["supplied", "written", "skill", "literature", "workbench", "execution"]


SOURCES: Mapping[Source, str] = {
    "supplied": "supplied by the operator",
    "written": "written directly by the agent",
    "skill": "copied from a skill",
    "literature": "a record of a literature search",
    "workbench": "output of a workbench run",
    "execution": "output of an execution",
}
