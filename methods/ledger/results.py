"""Reading a claim's results: what each execution's artifact says under the contract."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from methods.core.canonical import Json
from methods.ledger.claims import Claim, failing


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
    outcome = {condition.path for condition in decisive}
    neutral = [check for check in contract.checks if check.path not in outcome]
    linked = {evidence.path for evidence in claim.evidence if evidence.sufficient}
    results = []
    for run in claim.qualifying:
        for path, sha256 in run.outputs.items():
            document = read_document(load(sha256))
            # Known by its content as well as its name, so that a new name hides nothing.
            if path in linked or any(condition.is_present(document) for condition in decisive):
                result = Result(
                    step=run.step,
                    path=path,
                    unmet=failing(contract.supports_if, document),
                    falsifies=not failing(contract.falsifies_if, document),
                    admissible=path not in run.copies and not failing(contract.checks, document),
                    set_aside=bool(failing(neutral, document)),
                )
                results.append(result)
    return results
