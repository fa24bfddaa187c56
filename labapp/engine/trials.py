"""A confirmation's trials as they were recorded, with what their calls cost."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from labapp.dialects.spec import ModelSpec
from labapp.journal import keys
from labapp.journal.models import Call, confirmation_calls
from labapp.protocols.frozen import Frozen
from labapp.runs.models import SIDES, Trial
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.roles import GATEWAY, TARGET, is_target
from methods.core.scoring.judges.criteria import ANSWERED, SCORE
from methods.core.scoring.rubric import JUDGING

CACHE_DISCOUNT = 0.9
"""Assumed where a model has no price for cached input. It is the largest that is common."""


@dataclass(slots=True)
class HeldOutTrial:
    score: float | None
    answered: bool
    checks: Mapping[str, float | None] | None
    """None for a flawed reply, which never reaches its rubric and fails all of it."""
    extracted: int
    """A hash of its answer, to tell whether the two sides differ."""
    cost: float = 0
    """In what the objective saves: time, dollars at list prices or, without prices, tokens."""
    billed: float = 0
    """The cost with the provider's cache counted."""
    requests: frozenset[str] = frozenset()
    """The hashes of those that an application sent through the gateway."""
    lacks_usage: bool = False
    skipped_gateway: bool = False
    cut_off: bool = False
    """Whether it lost points after Assay's default output cap cut a reply short."""

    def has(self, check: str) -> bool:
        return check in (SCORE, ANSWERED) or self.checks is None or check in self.checks

    def value(self, check: str) -> float | None:
        if self.cut_off:
            return None
        if check in (SCORE, ANSWERED):
            return self.score if check == SCORE else float(self.answered)
        return 0.0 if self.checks is None else self.checks.get(check, 0.0)

    @property
    def cost_is_unseen(self) -> bool:
        return self.lacks_usage or self.skipped_gateway or self.cut_off


@dataclass
class Record:
    trials: dict[str, HeldOutTrial] = field(default_factory=dict)
    names: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Those that each role's model answered under."""

    def trial(self, position: int, repeat: int, side: str) -> HeldOutTrial:
        if not (found := self.trials.get(keys.trial(position, repeat, side))):
            raise AssayError("some held-out trials are missing", "conflict")
        return found


def read_record(run_id: str, frozen: Frozen) -> Record:
    record, is_first_rule = Record(), frozen.decision.version == 1
    whole_cost = "picodollars" if frozen.is_paid else "tokens"
    rows = Trial.objects.filter(run_id=run_id, stage__in=SIDES)
    for key, score, flaw, details, extracted, cost in rows.values_list(
        "key", "score", "flaw", "details", "extracted", whole_cost
    ).iterator():
        record.trials[key] = HeldOutTrial(
            score, not flaw, details.get("checks"), hash(extracted), cost if is_first_rule else 0
        )
    attempts = Call.objects.filter(run_id=run_id, key__startswith=keys.CONFIRMATION).order_by(
        "attempt"
    )
    last = {key: bill for key, *bill in attempts.values_list("key", "state", "picodollars")}
    calls = confirmation_calls(run_id)
    for key, request, reply in calls.values_list("key", "request", "result").iterator():
        role, within = request["role"], keys.TRIAL.match(key)
        if reply.get("model"):
            record.names[role].add(reply["model"])
        if role not in JUDGING and within and (trial := record.trials.get(within[0])):
            if role == GATEWAY:
                trial.requests |= {request["turns"]}
            _add_call(trial, frozen, role, reply, *last.get(key, (Call.State.MEASURED, 0)))
    return record


def compares_two_models_costs(frozen: Frozen) -> bool:
    return sum(map(is_target, frozen.models)) > 1 and frozen.decision.objective == "cost"


def _add_call(
    trial: HeldOutTrial, frozen: Frozen, role: str, reply: Json, state: str, charged: int
) -> None:
    version, traffic = frozen.decision.version, reply.get("traffic")
    trial.lacks_usage |= state == Call.State.UNKNOWN
    trial.skipped_gateway |= bool(traffic and not traffic["calls"])
    trial.cut_off |= reply.get("at_default_cap", False) and trial.score != 1
    if version == 2:
        # At its worst case, today's model would make any other look cheap.
        unmeasured = state == Call.State.UNKNOWN and compares_two_models_costs(frozen)
        trial.cost += 0 if unmeasured and role == TARGET else _list_cost(frozen, reply)
    elif version >= 3:
        if role != GATEWAY:  # The application's own reply has the sum of these.
            trial.cost += _list_cost(frozen, reply)
        if not traffic:
            trial.billed += _billed_cost(frozen, frozen.models[role], reply, charged)


def _is_in_dollars(frozen: Frozen) -> bool:
    models = [frozen.models[TARGET]] if TARGET in frozen.models else frozen.models.values()
    return all(model.input_price or model.output_price for model in models)


def _list_cost(frozen: Frozen, reply: Json) -> int:
    units = ["picodollars"] if _is_in_dollars(frozen) else ["input_tokens", "output_tokens"]
    units = ["milliseconds"] if frozen.decision.objective == "latency" else units
    return sum(reply.get(unit, 0) for unit in units)


def _billed_cost(frozen: Frozen, model: ModelSpec, reply: Json, charged: int) -> float:
    spared = round(CACHE_DISCOUNT * reply.get("cached_tokens", 0))
    if not _is_in_dollars(frozen):
        return _list_cost(frozen, reply) - (0 if model.priced else spared)
    return charged - (model.picodollars(spared, 0) if model.cached_input_price is None else 0)
