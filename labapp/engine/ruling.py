"""From recorded trials to the verdict. Finishing a run and verifying it both come here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from labapp.journal.models import Step
from labapp.protocols.frozen import Frozen
from labapp.runs.models import Trial
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.scoring.judges.criteria import ANSWERED, SCORE
from methods.stats.guardrails import Reading, read_guardrail
from methods.stats.verdict import Confirmation, Pair, Verdict, decide, measure


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict | None
    reason: str
    confirmation: Confirmation | None = None
    statistical: bool = False
    """Whether the interval gave the verdict, rather than a broken rule or instrument."""
    guardrails: Sequence[Reading] = ()


def rule(run_id: str, frozen: Frozen, heldout: Sequence[Case], look: int) -> Ruling:
    result = measure(_pairs(run_id, frozen, heldout), frozen.decision, look)
    if mixed := _mixed_identities(run_id):
        return Ruling("invalid", f"The confirmation mixed models: {mixed}.", result)
    readings = [
        read_guardrail(g, _check_pairs(run_id, heldout, g.check)) for g in frozen.guardrails
    ]
    ruling = _guard(Ruling(*decide(result, frozen.decision), result, True, readings))
    if "rubric" in frozen.pins and not frozen.scorer["calibration"]:
        warning = "Its judge has no certificate, so this cannot be applied."
        return replace(ruling, reason=f"{ruling.reason} {warning}")
    return ruling


def _guard(ruling: Ruling) -> Ruling:
    if broken := "; ".join(str(each) for each in ruling.guardrails if each.status == "broken"):
        reason = f"The candidate breaks a guardrail: {broken}."
        return replace(ruling, verdict="discard", reason=reason, statistical=False)
    unsure = ", ".join(each.check for each in ruling.guardrails if each.status == "unknown")
    if unsure and ruling.verdict == "keep":
        reason = f"The candidate is ahead, but unknown scores leave a guardrail open: {unsure}."
        return replace(ruling, verdict="inconclusive", reason=reason, statistical=False)
    return ruling


def _check_pairs(run_id: str, heldout: Sequence[Case], check: str) -> list[Pair]:
    """One named check in both sides' trials, on the cases that have it."""

    def values(score: float | None, flaw: str, details: Json) -> dict[str, float | None]:
        # A flawed reply never reaches its rubric, and fails all of it.
        named = details.get("checks", {check: 0.0})
        return {**named, SCORE: score, ANSWERED: float(not flaw)}

    trials = Trial.objects.filter(run_id=run_id).order_by("position", "repeat")
    sides = (
        [
            (position, values(score, flaw, details))
            for position, score, flaw, details in trials.filter(stage=side)
            .values_list("position", "score", "flaw", "details")
            .iterator()
        ]
        for side in ("baseline", "candidate")
    )
    return [
        Pair(heldout[position].group, heldout[position].weight, before[check], after[check])
        for (position, before), (_, after) in zip(*sides, strict=True)
        if check in before
    ]


def _pairs(run_id: str, frozen: Frozen, heldout: Sequence[Case]) -> list[Pair]:
    paid = all(model.input_price or model.output_price for model in frozen.models.values())
    trials = Trial.objects.filter(run_id=run_id).order_by("position", "repeat")
    sides = (
        trials.filter(stage=side).values_list(
            "position", "score", "picodollars" if paid else "tokens"
        )
        for side in ("baseline", "candidate")
    )
    return [
        Pair(heldout[position].group, heldout[position].weight, before, after, old_cost, new_cost)
        for (position, before, old_cost), (_, after, new_cost) in zip(*sides, strict=True)
    ]


def _mixed_identities(run_id: str) -> str:
    names = defaultdict(set)
    calls = Step.objects.filter(run_id=run_id, kind="call", key__startswith="confirm/")
    for request, result in calls.values_list("request", "result").iterator():
        if result.get("model"):
            names[request["role"]].add(result["model"])
    return "; ".join(
        f"the {role} answered as {' and '.join(sorted(seen))}"
        for role, seen in sorted(names.items())
        if len(seen) > 1
    )
