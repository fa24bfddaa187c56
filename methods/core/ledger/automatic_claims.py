"""Claims that Assay's own code opens and settles: a stage of the pipeline, or an attempt."""

from methods.core.canonical import Json, canonical
from methods.core.ledger.claims import ROOT, Closed, Contract, Relation
from methods.core.ledger.conditions import Condition
from methods.core.ledger.ledger import CHILD_KIND, Ledger
from methods.core.steps import Steps

EVIDENCE = "result.json"


def open_claim(
    ledger: Ledger,
    claim_id: str,
    relation: Relation,
    step: str,
    *,
    statement: str,
    observable: str,
    rule: str,
    rationale: str = "",
) -> None:
    """Register a claim whose evidence will say `passed`, before any of that evidence exists."""
    ledger.register(claim_id, statement, CHILD_KIND[relation], relation, ROOT, rationale)
    contract = Contract(
        observable=observable,
        decision_rule=rule,
        supports_if=(Condition(path="passed", op="==", value=True),),
        falsifies_if=(Condition(path="passed", op="==", value=False),),
    )
    ledger.add_contract(claim_id, contract)
    ledger.begin_execution(claim_id, step)


async def settle_claim(
    steps: Steps, ledger: Ledger, claim_id: str, result: Json, reason: str
) -> None:
    """A result whose `passed` is None was never put to the test, and leaves it unresolved."""
    sha, passed = await steps.store(canonical(result).encode()), result["passed"]
    ledger.end_execution(claim_id, ledger[claim_id].executions[-1].step, True, {EVIDENCE: sha})
    ledger.link(claim_id, EVIDENCE, sha, sufficient=passed is not None)
    status: Closed = "unresolved" if passed is None else "supported" if passed else "falsified"
    ledger.close(claim_id, status, reason)
