"""Reading a claim's results: what each execution's artifact says under the contract."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from methods.core.canonical import Json
from methods.core.ledger.claims import Claim, Contract
from methods.core.ledger.conditions import Requirement, failing, holds, measured, paths_of


@dataclass(frozen=True)
class Result:
    step: str
    path: str
    unmet: list[str]
    """The conditions of supports_if that fail."""
    falsifies: bool
    admissible: bool
    """Whether it could be linked as sufficient."""
    set_aside: bool
    """It fails a check of something other than the outcome, so it counts neither way."""
    document: Json = None


def read_document(data: bytes) -> Json:
    """A file's JSON. Any other file has no values, so it fails every condition."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def results_of(claim: Claim, load: Callable[[str], bytes]) -> list[Result]:
    """The contract's artifact from every qualifying execution, whether or not it is linked."""
    if not claim.contracts:
        return []
    contract = claim.contracts[-1]
    decisive = (*contract.supports_if, *contract.falsifies_if)
    # A check on the outcome itself would be a way to throw out unlucky runs.
    neutral = [check for check in contract.checks if not paths_of([check]) & paths_of(decisive)]
    linked = {evidence.path for evidence in claim.evidence if evidence.sufficient}
    results = []
    for run in claim.qualifying:
        for path, sha256 in run.outputs.items():
            document = read_document(load(sha256))
            # Known by its content as well as its name, so that a new name hides nothing.
            if path in linked or any(measured(each, document) for each in decisive):
                result = Result(
                    step=run.step,
                    path=path,
                    unmet=failing(contract.supports_if, document),
                    falsifies=not failing(contract.falsifies_if, document),
                    admissible=path not in run.copies and not failing(contract.checks, document),
                    set_aside=bool(failing(neutral, document)),
                    document=document,
                )
                results.append(result)
    return results


@dataclass(frozen=True)
class Reading:
    role: str
    condition: Requirement
    found: str
    holds: bool

    def __str__(self) -> str:
        met = "holds" if self.holds else "does not hold"
        return f"{self.role} {self.condition}: measured {self.found or 'nothing'}, so it {met}"


def readings(contract: Contract, document: Json) -> list[Reading]:
    """Each condition of a contract, with the value that it met."""
    lists = {
        "Check": contract.checks,
        "Supports if": contract.supports_if,
        "Falsifies if": contract.falsifies_if,
    }
    return [
        Reading(role, each, measured(each, document), holds(each, document))
        for role, conditions in lists.items()
        for each in conditions
    ]
