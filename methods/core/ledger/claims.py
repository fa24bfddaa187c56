"""The records of a claim ledger. The rules that connect them are in ledger.py."""

import shlex
from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, Field

from methods.core.canonical import Json
from methods.core.ledger.conditions import Requirement

ROOT = "claim_root"

Kind = Literal["scientific", "instrument", "diagnostic", "control"]
Relation = Literal[
    "refines", "alternate", "instrument_of", "diagnostic_of", "control_for", "succeeds"
]
Closed = Literal[
    "supported", "falsified", "weakened", "superseded", "unresolved", "instrument_limited"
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
    supports_if: tuple[Requirement, ...] = Field(min_length=1)
    falsifies_if: tuple[Requirement, ...] = Field(min_length=1)
    checks: tuple[Requirement, ...] = ()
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
