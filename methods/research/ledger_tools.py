"""The agent's tools for its ledger. The rules are the ledger's own; these only carry requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from methods.agent import Agent, Arguments, Tool
from methods.agent.loop import workspace_path
from methods.core.errors import AssayError
from methods.core.ledger.claims import Binding, Claim, Closed, Contract, Kind, Relation
from methods.core.ledger.commissioning import check_aspects
from methods.core.ledger.conditions import Requirement
from methods.core.ledger.ledger import Ledger
from methods.core.ledger.results import results_of
from methods.core.ledger.soundness import unread_paths, why_unsound
from methods.core.wording import first_few, shorten
from methods.research.bench import Bench


def _joined(value: object) -> object:
    return "\n".join(map(str, value)) if isinstance(value, list) else value


Prose = Annotated[str, BeforeValidator(_joined)]
"""Text under a plural name, which models often send as a list."""


class RegisterClaim(Arguments, frozen=True):
    claim_id: str
    statement: str
    kind: Kind
    relation: Relation
    parent_id: str
    rationale: str


class RegisterContract(Arguments, frozen=True):
    claim_id: str
    observable: str
    expected_outcomes: Prose
    decision_rule: str
    required_observation: str
    uncertainty_criterion: str
    inconclusive_conditions: Prose
    supports_if: Sequence[Requirement] = Field(min_length=1, max_length=50)
    falsifies_if: Sequence[Requirement] = Field(min_length=1, max_length=50)
    checks: Sequence[Requirement] = Field([], max_length=200)
    """What makes a result valid at all, whichever way it points. Often there is none: []."""


class RegisterBoundContract(RegisterContract, frozen=True):
    """Only where there are capabilities, or a small model makes one up."""

    bindings: list[Binding] = []


class LinkEvidence(Arguments, frozen=True):
    claim_id: str
    path: str
    sufficient: bool


class CloseClaim(Arguments, frozen=True):
    claim_id: str
    status: Closed
    reason: str


@dataclass(frozen=True)
class LedgerTools:
    bench: Bench
    ledger: Ledger

    def all(self) -> list[Tool[Any]]:
        return [
            Tool("register_claim", "Add a claim under another.", RegisterClaim, self.register),
            Tool("list_claims", "Show claims, contracts and evidence.", Arguments, self.describe),
            Tool(
                "register_contract",
                "Fix what would support or falsify a claim, before producing its evidence.",
                RegisterBoundContract if self.bench.lab.capabilities else RegisterContract,
                self.contract,
            ),
            Tool("link_evidence", "Attach a workspace file to a claim.", LinkEvidence, self.link),
            Tool("close_claim", "Give a claim its final status.", CloseClaim, self.close),
        ]

    async def register(self, agent: Agent, key: str, given: RegisterClaim) -> str:
        self.ledger.register(**given.model_dump(exclude={"note"}))
        return f"Registered {given.claim_id}. Give it a contract before producing its evidence."

    async def describe(self, agent: Agent, key: str, given: Arguments) -> str:
        return "\n".join(map(_in_full, self.ledger.claims.values()))

    async def contract(self, agent: Agent, key: str, given: RegisterContract) -> str:
        claim = self.ledger.still_open(given.claim_id)
        terms = given.model_dump(exclude={"note", "claim_id"})
        for binding in terms.get("bindings", ()):
            binding["program"] = workspace_path(binding["program"]) or "."
            binding["files"] = [workspace_path(path) for path in binding["files"]]
        contract = Contract.model_validate(terms)
        if why := why_unsound(contract):
            raise AssayError(f"This contract is not registered: {why}.")
        if claim.executions and claim.contracts and _terms(contract) == _terms(claim.contracts[-1]):
            # A second version would void the claim, for a change of wording alone.
            raise AssayError(f"{claim.id} has these conditions already. Produce their evidence.")
        for bound in contract.bindings:
            capability = self.bench.capability(bound.capability)
            if claim.kind == "instrument":
                check_aspects(contract, capability.name, capability.aspects)
        said = f"Contract version {self.ledger.add_contract(claim.id, contract)} of {claim.id}"
        if claim.contract_changed_late:
            return (
                f"{said} comes after work under an earlier one, so this claim can no longer be "
                "supported or falsified. That takes a successor claim and fresh evidence."
            )
        return f"{said} is registered. Run a program with this claim_id to produce its evidence."

    async def link(self, agent: Agent, key: str, given: LinkEvidence) -> str:
        self.ledger.still_open(given.claim_id)
        if (path := workspace_path(given.path)) not in agent.workspace.files:
            raise AssayError(f"There is no file {given.path}. list_files shows what there is.")
        sha256, origin = agent.workspace.files[path], self.bench.origins[path]
        try:
            self.ledger.link(given.claim_id, path, sha256, given.sufficient, origin.record)
        except AssayError as error:
            raise AssayError(f"{error.message} The file is {origin}.", error.code) from None
        return f"Linked {path} as {'' if given.sufficient else 'in'}sufficient evidence."

    async def close(self, agent: Agent, key: str, given: CloseClaim) -> str:
        if given.status == "supported":
            self._check_it_could_have_failed(self.ledger.still_open(given.claim_id))
        self.ledger.close(given.claim_id, given.status, given.reason)
        return f"{given.claim_id} is closed as {given.status}."

    def _check_it_could_have_failed(self, claim: Claim) -> None:
        for result in results_of(claim, self.bench.lab.load):
            unread = unread_paths(claim.contracts[-1].falsifies_if, result.document)
            if unread and not (result.set_aside or result.unmet):
                raise AssayError(
                    f"{result.path} has no value for {first_few(unread)} that falsifies_if can "
                    f"read, so it could not have falsified {claim.id}. Close it as unresolved, "
                    "and register a successor whose program writes that value."
                )


def _terms(contract: Contract) -> tuple[object, ...]:
    return contract.supports_if, contract.falsifies_if, contract.checks, contract.bindings


def summary(ledger: Ledger) -> str:
    """For the agent. It leaves out executions, so that it seldom changes."""
    return "\n".join(_in_brief(claim) for claim in ledger.claims.values())


def _in_brief(claim: Claim) -> str:
    place = f", {claim.relation} {claim.parent}" if claim.parent else ""
    line = f"- {claim.id} ({claim.kind}{place}) is {claim.status}: {shorten(claim.statement, 300)}"
    if claim.status != "open":
        return line
    if not claim.contracts:
        return f"{line}\n  No contract yet."
    linked = ", ".join(each.path for each in claim.evidence if each.sufficient) or "none"
    return f"{line}\n  {_rule(claim)}\n  Sufficient evidence: {linked}."


def _rule(claim: Claim) -> str:
    contract = claim.contracts[-1]
    parts = {
        "supports if": contract.supports_if,
        "falsifies if": contract.falsifies_if,
        "checks": contract.checks,
    }
    terms = [f"{name} {' and '.join(map(str, each))}" for name, each in parts.items() if each]
    return f"Contract {len(claim.contracts)}: {'; '.join(terms)}."


def _in_full(claim: Claim) -> str:
    lines = [_in_brief(claim)]
    if claim.status != "open":
        lines += [f"Reason: {claim.reason}", *([_rule(claim)] if claim.contracts else [])]
    if claim.contracts:
        lines += [f"Binding: {each.model_dump_json()}" for each in claim.contracts[-1].bindings]
    return "\n  ".join([*lines, *claim.history[1:]])
