"""From recorded trials to the verdict. Finishing a run and verifying it both come here."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from labapp.journal.models import Call, Step
from labapp.protocols.frozen import Frozen
from labapp.runs.models import SIDES, Trial
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.targets import TARGET, is_target
from methods.core.wording import count
from methods.scoring.judges.criteria import ANSWERED, SCORE
from methods.scoring.rubric import ADVISOR, JUDGE
from methods.stats.pairs import Pair
from methods.stats.slices import slice_names
from methods.stats.stages import Design, Ruling

JUDGING = (JUDGE, ADVISOR)
"""Their calls are the experiment's cost, and neither bundle's."""
TRIAL_KEY = re.compile(r"confirm/case/\d+/\d+/\w+")


@dataclass(frozen=True, slots=True)
class HeldOutTrial:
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


def trial_key(position: int, repeat: int, side: str) -> str:
    return f"confirm/case/{position}/{repeat}/{side}"


def design_of(
    frozen: Frozen, heldout: Sequence[Case], set_aside: Collection[int], look: int
) -> Design:
    names = slice_names(heldout, frozen.task_class.scores_replies)
    cases = {n: replace(case, slice=names[n]) for n, case in enumerate(heldout)}
    for position in set_aside:
        del cases[position]
    return Design(cases, frozen.decision, look, frozen.seed, frozen.guardrails, len(set_aside))


def rule(run_id: str, frozen: Frozen, design: Design, stage: int) -> Ruling | None:
    """On the trials of that stage and those before it. None when the next stage must follow."""
    unmeasured = _unmeasured(run_id, frozen)
    costs, mixed = _read_calls(run_id, frozen, unmeasured)
    trials = read_trials(run_id, frozen, costs, with_checks=bool(frozen.guardrails))
    positions = sorted(position for each in design.stages[: stage + 1] for position in each)
    places = [
        (position, repeat) for position in positions for repeat in range(frozen.decision.repeats)
    ]
    try:
        both = [[trials[trial_key(*place, side)] for side in SIDES] for place in places]
    except KeyError:
        raise AssayError("some held-out trials are missing", "conflict") from None

    def pairs(check: str) -> list[Pair]:
        return [
            Pair(
                c.group,
                c.weight,
                old.value(check),
                new.value(check),
                old.cost,
                new.cost,
                n,
                c.slice,
            )
            for (n, _), (old, new) in zip(places, both, strict=True)
            if old.has(check) and (c := design.cases[n])
        ]

    if not (ruling := design.rule(stage, pairs)):
        return None
    if frozen.is_pairwise and ruling.confirmation:
        ruling = replace(ruling, confirmation=ruling.confirmation.without_scores())
    if mixed:
        return Ruling("invalid", f"The confirmation mixed models: {mixed}.", ruling.confirmation)
    if unmeasured and _may_turn_on_cost(ruling, frozen):
        why = f"{count(len(unmeasured), 'held-out call')} gave no usage, so no saving can be shown."
        return replace(ruling, verdict="inconclusive", reason=why, statistical=False)
    if frozen.judge_is_uncalibrated:
        warning = "Its judge has no certificate, so this cannot be applied."
        return replace(ruling, reason=f"{ruling.reason} {warning}")
    return ruling


def _unmeasured(run_id: str, frozen: Frozen) -> set[str]:
    """Where two models' costs are compared: the keys of the replies that came without usage."""
    targets = list(filter(is_target, frozen.models))
    if len(targets) < 2 or frozen.decision.objective != "cost":
        return set()
    calls = Call.objects.filter(run_id=run_id, role__in=targets, key__startswith="confirm/")
    last_states = dict(calls.order_by("attempt").values_list("key", "state"))
    return {key for key, state in last_states.items() if state == Call.State.UNKNOWN}


def _may_turn_on_cost(ruling: Ruling, frozen: Frozen) -> bool:
    result = ruling.confirmation
    holds_quality = result is not None and result.upper >= frozen.decision.threshold
    return ruling.statistical and ruling.verdict != "keep" and holds_quality


def read_trials(
    run_id: str, frozen: Frozen, costs: Mapping[str, int], with_checks: bool
) -> dict[str, HeldOutTrial]:
    columns = ["key", "score", "picodollars" if frozen.is_paid else "tokens", "flaw"]
    columns += ["details"] if with_checks else []  # They can be large.
    rows = Trial.objects.filter(run_id=run_id, stage__in=SIDES).values_list(*columns)
    return {
        key: HeldOutTrial(
            score,
            whole_cost if frozen.decision.version == 1 else costs.get(key, 0),
            not flaw,
            details[0].get("checks") if details else None,
        )
        for key, score, whole_cost, flaw, *details in rows.iterator()
    }


def _read_calls(
    run_id: str, frozen: Frozen, unmeasured: Collection[str]
) -> tuple[Mapping[str, int], str]:
    """What each trial's own calls cost or took, and any role that answered under several names."""
    own = [
        model for role, model in frozen.models.items() if role == "target"
    ] or frozen.models.values()
    paid = all(model.input_price or model.output_price for model in own)
    units = ["picodollars"] if paid else ["input_tokens", "output_tokens"]
    units = ["milliseconds"] if frozen.decision.objective == "latency" else units
    costs, names = Counter[str](), defaultdict(set)
    calls = Step.objects.filter(run_id=run_id, kind="call", key__startswith="confirm/")
    for key, request, reply in calls.values_list("key", "request", "result").iterator():
        if reply.get("model"):
            names[request["role"]].add(reply["model"])
        if key in unmeasured and request["role"] == TARGET:
            continue  # At its worst case, today's model would make any other look cheap.
        if request["role"] not in JUDGING and (trial := TRIAL_KEY.match(key)):
            costs[trial[0]] += sum(reply.get(unit, 0) for unit in units)
    mixed = (
        f"the {role} answered as {' and '.join(sorted(seen))}"
        for role, seen in sorted(names.items())
        if len(seen) > 1
    )
    return costs, "; ".join(mixed)
