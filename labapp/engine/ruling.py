"""From recorded trials to the verdict. Finishing a run and verifying it both come here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap

from labapp.journal.models import Step
from labapp.protocols.frozen import Frozen
from labapp.runs.models import SIDES, Trial
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.scoring.judges.criteria import ANSWERED, SCORE
from methods.stats.guardrails import GuardrailReading, read_guardrail
from methods.stats.verdict import Confirmation, Pair, Verdict, decide, measure


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict | None
    reason: str
    confirmation: Confirmation | None = None
    statistical: bool = False
    """Whether the interval gave the verdict, rather than a broken rule or instrument."""
    guardrails: Sequence[GuardrailReading] = ()


@dataclass(frozen=True, slots=True)
class HeldOutTrial:
    position: int
    score: float | None
    cost: int
    answered: bool
    checks: Mapping[str, float | None] | None
    """None for a flawed reply, which never reaches its rubric and fails all of it."""

    def has(self, check: str) -> bool:
        return check in (SCORE, ANSWERED) or self.checks is None or check in self.checks

    def value(self, check: str) -> float | None:
        if check in (SCORE, ANSWERED):
            return self.score if check == SCORE else float(self.answered)
        return 0.0 if self.checks is None else self.checks[check]


def rule(run_id: str, frozen: Frozen, heldout: Sequence[Case], look: int) -> Ruling:
    trials = _heldout_trials(run_id, frozen)
    result = measure(_pairs(trials, heldout, SCORE), frozen.decision, look)
    if mixed := _mixed_identities(run_id):
        return Ruling("invalid", f"The confirmation mixed models: {mixed}.", result)
    readings = [read_guardrail(g, _pairs(trials, heldout, g.check)) for g in frozen.guardrails]
    ruling = _guard(Ruling(*decide(result, frozen.decision), result, True, readings))
    if frozen.judge_is_uncalibrated:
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


def _pairs(
    trials: Sequence[tuple[HeldOutTrial, HeldOutTrial]], heldout: Sequence[Case], check: str
) -> list[Pair]:
    """One named check in both sides' trials, on the cases that have it."""
    return [
        Pair(case.group, case.weight, old.value(check), new.value(check), old.cost, new.cost)
        for old, new in trials
        if old.has(check) and (case := heldout[old.position])
    ]


def _heldout_trials(run_id: str, frozen: Frozen) -> list[tuple[HeldOutTrial, HeldOutTrial]]:
    columns = ["position", "score", "picodollars" if frozen.is_paid else "tokens", "flaw"]
    columns += ["details"] if frozen.guardrails else []  # They can be large.

    def read(
        position: int, score: float, cost: int, flaw: str, details: Json = None
    ) -> HeldOutTrial:
        return HeldOutTrial(position, score, cost, not flaw, (details or {}).get("checks"))

    trials = Trial.objects.filter(run_id=run_id).order_by("position", "repeat")
    baseline, candidate = (
        list(starmap(read, trials.filter(stage=side).values_list(*columns).iterator()))
        for side in SIDES
    )
    return list(zip(baseline, candidate, strict=True))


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
