"""Claims that Assay's own code opens and settles: the root claim, a stage, or an attempt."""

from methods.core.canonical import Json, canonical
from methods.core.ledger.claims import ROOT, Closed, Contract, Relation
from methods.core.ledger.conditions import Condition
from methods.core.ledger.ledger import CHILD_KIND, Ledger
from methods.core.stats.decision import Decision
from methods.core.stats.verdict import Confirmation, Verdict, decide
from methods.core.steps import Steps

EVIDENCE = "confirmation.json"
STEP = "confirm"
STATEMENTS = {
    "quality": "The candidate beats the baseline.",
    "cost": "The candidate costs less than the baseline, within the loss limit.",
    "latency": "The candidate takes less time than the baseline, within the loss limit.",
}
RESULT = "result.json"


def open_root_claim(ledger: Ledger, decision: Decision) -> None:
    ledger.open_root(STATEMENTS[decision.objective])
    ledger.add_contract(ROOT, _contract(decision))


def _contract(decision: Decision) -> Contract:
    effect = decision.minimum_effect
    if decision.saves:
        floor = decision.threshold
        rule = (
            f"Keep if quality's lower bound is at least {floor:g} "
            f"and the saving's exceeds {effect:g}."
        )
        supports = [
            Condition(path="lower", op=">=", value=floor),
            Condition(path="saving.lower", op=">", value=effect),
        ]
        # Either bound may falsify, and a list of conditions can only say "and".
        falsifies = [Condition(path="verdict", op="==", value="discard")]
    else:
        rule = f"Keep if the lower bound exceeds {effect:g}; discard if the upper bound does not."
        supports = [Condition(path="lower", op=">", value=effect)]
        falsifies = [Condition(path="upper", op="<=", value=effect)]
    return Contract(
        observable="The candidate's score minus the baseline's, by group of held-out cases.",
        decision_rule=rule,
        uncertainty_criterion=f"{decision.bound_name} at {decision.confidence * 100:g}% "
        "confidence, widened for each earlier look at these cases"
        + (", and for each stage at which it may stop." if decision.stop_early else "."),
        inconclusive_conditions="No candidate, an unfinished confirmation, or an interval that "
        "spans the threshold.",
        supports_if=tuple(supports),
        falsifies_if=tuple(falsifies),
    )


def evidence_document(result: Confirmation, decision: Decision) -> dict[str, object]:
    return {**result.model_dump(mode="json"), "verdict": decide(result, decision)[0]}


def close_root_claim(
    ledger: Ledger, verdict: Verdict, reason: str, evidence_sha256: str | None, statistical: bool
) -> None:
    """`statistical` says whether the interval, rather than a broken rule, gave the verdict."""
    if evidence_sha256:
        ledger.begin_execution(ROOT, STEP)
        ledger.end_execution(ROOT, STEP, True, {EVIDENCE: evidence_sha256})
        ledger.link(ROOT, EVIDENCE, evidence_sha256, sufficient=statistical)
    earned: dict[Verdict, Closed] = {"keep": "supported", "discard": "falsified"}
    ledger.close(ROOT, earned.get(verdict, "unresolved") if statistical else "unresolved", reason)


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
    ledger.end_execution(claim_id, ledger[claim_id].executions[-1].step, True, {RESULT: sha})
    ledger.link(claim_id, RESULT, sha, sufficient=passed is not None)
    status: Closed = "unresolved" if passed is None else "supported" if passed else "falsified"
    ledger.close(claim_id, status, reason)
