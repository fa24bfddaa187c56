"""Trials: running a bundle on a case, and reading the held-out ones back with their costs."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from labapp.dialects.spec import ModelSpec
from labapp.engine.steps import RunSteps
from labapp.journal import keys
from labapp.journal.models import Call, Step, confirmation_calls
from labapp.protocols.experiment import Experiment
from labapp.protocols.frozen import Frozen
from labapp.runs.models import SIDES, Trial
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.framework.harness import Outcome
from methods.core.images import image_urls
from methods.core.rendering.prompt_files.settings import request_of
from methods.core.roles import GATEWAY, TARGET, USER, is_target
from methods.core.scoring.human import DRAW
from methods.core.scoring.judges.criteria import ANSWERED, SCORE
from methods.core.scoring.rubric import ADVISOR, JUDGING
from methods.core.spend import Spend
from methods.core.stats.pairs import Draw
from methods.core.withholding import under_test
from methods.core.wording import shorten

SHOWN_CHARACTERS = 4000
"""Of each text in a trial's row. The step and the cases hold them whole."""
FIRST_REPLIES = 8
CAP_NOTICE = "notice/output-cap"
CACHE_DISCOUNT = 0.9
"""Assumed where a model has no price for cached input. It is the largest that is common."""


@dataclass(frozen=True)
class FinishedTrial:
    key: str
    stage: str
    bundle: Bundle
    position: int
    case: Case
    outcome: Outcome
    cost: Spend
    judging: Spend
    """The part of the cost that is the experiment's, and not the bundle's."""
    simulating: Spend
    """The part of that which went to a user. Two sides share one, so it is in no trial's row."""


RunCase = Callable[[str, int, Case], Awaitable[FinishedTrial]]


class Evaluator:
    def __init__(
        self,
        experiment: Experiment,
        steps: RunSteps,
        kept: set[str],
        learn: Callable[[Spend], None],
    ) -> None:
        self._learn = learn
        self._experiment, self._steps, self._kept = experiment, steps, kept
        self._harness = experiment.task.harness(experiment.scorer)
        self._search_harness = self._harness
        self._first_flaws: dict[str, list[str]] = defaultdict(list)
        """By model."""

    def take_advice(self) -> None:
        """From now on the advisor judges the search's trials, and no others."""
        if rubric := self._experiment.rubric:
            self._search_harness = self._experiment.task.harness(rubric.judged_by(ADVISOR))

    async def load(self, key: str, stage: str, bundle: Bundle, cases: Sequence[Case]) -> RunCase:
        harness = self._search_harness if stage in ("train", "validation") else self._harness
        self._steps.journal.meter.must_finish = stage in SIDES
        target = self._experiment.models_of(bundle).get("target")
        steps = self._steps.with_own_total(bundle.model)
        trial = await harness.load(steps, key, bundle, cases)
        texts = [data.decode("utf-8-sig", errors="replace") for data in bundle.files.values()]

        async def run(key: str, position: int, case: Case) -> FinishedTrial:
            counted = steps.with_own_total()
            with under_test(texts):
                outcome = await trial(counted, key, case)
            self._learn(counted.total)
            if outcome.flaw == "unfilled" and bundle.sha256 == self._experiment.baseline.sha256:
                # Scored 0, a fault in the glue could pass for a candidate's gain.
                raise self._steps.journal.stop_signal.pause(
                    f"The baseline itself fails. {outcome.feedback} Mend that, and start a new run."
                )
            if target and (bundle.model or bundle.sha256 == self._experiment.baseline.sha256):
                await self._watch_first_replies(outcome, target, bundle)
            costs = counted.total, counted.judging + counted.simulating, counted.simulating
            return FinishedTrial(key, stage, bundle, position, case, outcome, *costs)

        return run

    def has_kept(self, key: str) -> bool:
        return key in self._kept

    def keep(
        self, tried: FinishedTrial, repeat: int = 0, change: str = "", errored: bool = False
    ) -> None:
        if self.has_kept(tried.key):
            return
        case, outcome, cost = tried.case, tried.outcome, tried.cost - tried.simulating
        images = image_urls(case.messages)
        asked = f"{case.context}\n\n{case.input}".strip()
        texts = (asked, case.expected, outcome.answer) if tried.stage in SIDES else ()
        row = Trial(
            run_id=self._steps.journal.run_id,
            key=tried.key,
            stage=tried.stage,
            bundle=tried.bundle.sha256,
            position=tried.position,
            repeat=repeat,
            case_id=case.id,
            input=shorten(asked, SHOWN_CHARACTERS),
            expected=shorten(case.expected, SHOWN_CHARACTERS),
            answer=shorten(outcome.answer, SHOWN_CHARACTERS),
            extracted=shorten(outcome.extracted, SHOWN_CHARACTERS),
            feedback=shorten(outcome.feedback, SHOWN_CHARACTERS),
            uncut="\n".join(text for text in texts if len(text) > SHOWN_CHARACTERS),
            score=outcome.score,
            flaw=outcome.flaw,
            reply_key=outcome.reply_key,
            details={**outcome.details, **({"images": images} if images else {})},
            tokens=cost.tokens,
            picodollars=cost.picodollars,
            milliseconds=cost.milliseconds,
            change=change,
            errored=errored,
        )
        self._steps.journal.writer.add(row)

    async def _watch_first_replies(
        self, outcome: Outcome, model: ModelSpec, bundle: Bundle
    ) -> None:
        """A cap too small for a model's reasoning would score a whole run 0, at full price."""
        other = bundle.model
        if len(flaws := self._first_flaws[other]) == FIRST_REPLIES:
            return
        flaws.append(outcome.flaw)
        lost = sum(flaw in ("empty", "cut_off", "too_long") for flaw in flaws)
        journal, notice = self._steps.journal, f"{CAP_NOTICE}/{other}".rstrip("/")
        most_are_lost = len(flaws) == FIRST_REPLIES and 2 * lost > FIRST_REPLIES
        if not most_are_lost or notice in journal.history.steps:
            return

        async def pause() -> Json:
            journal.stop_signal.pause(
                f"{lost} of {other or 'the baseline'}'s first {FIRST_REPLIES} replies were empty, "
                f"cut off or too long. {self._cap(model, bundle)}. Raise that, or the server's "
                "context window or the account's rate limit if the prompts were too long, and "
                "start a new run. Or resume, to go on without their answers."
            )
            return lost

        await journal.record(notice, None, pause)

    def _cap(self, model: ModelSpec, bundle: Bundle) -> str:
        stated = request_of(bundle, getattr(self._experiment.task, "request", None))
        if stated and stated.max_tokens:
            return f"The output cap, request.max_tokens, is {stated.max_tokens:,}"
        cap = model.generation.max_output_tokens
        return f"The output cap of {model.name} (max output tokens) is {cap:,}"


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
    over_limit: bool = False
    """Whether it lost points after a request that was above the account's rate limit."""
    draw: Draw | None = None

    def has(self, check: str) -> bool:
        return check in (SCORE, ANSWERED) or self.checks is None or check in self.checks

    def value(self, check: str) -> float | None:
        if self.cut_off or self.over_limit:
            return None
        if check in (SCORE, ANSWERED):
            return self.score if check == SCORE else float(self.answered)
        return 0.0 if self.checks is None else self.checks.get(check, 0.0)

    @property
    def cost_is_unseen(self) -> bool:
        return self.lacks_usage or self.skipped_gateway or self.cut_off or self.over_limit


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
        if frozen.is_pairwise and DRAW in details:
            record.trials[key].draw = Draw(**details[DRAW])
    attempts = Call.objects.filter(run_id=run_id, key__startswith=keys.CONFIRMATION).order_by(
        "attempt"
    )
    last = {key: bill for key, *bill in attempts.values_list("key", "state", "picodollars")}
    calls = confirmation_calls(run_id)
    for key, request, reply in calls.values_list("key", "request", "result").iterator():
        role, within = request["role"], keys.TRIAL.match(key)
        if reply.get("model"):
            record.names[role].add(reply["model"])
        if role not in (*JUDGING, USER) and within and (trial := record.trials.get(within[0])):
            if role == GATEWAY:
                trial.requests |= {request["turns"]}
            _add_call(trial, frozen, role, reply, *last.get(key, (Call.State.MEASURED, 0)))
    if frozen.earlier:  # Its certificate may be a copy, and so of a judge that has changed since.
        rated = Step.objects.filter(run_id=run_id, kind="call", key__startswith=keys.CALIBRATION)
        for request, reply in rated.values_list("request", "result").iterator():
            if reply.get("model"):
                record.names[request["role"]].add(reply["model"])
    return record


def compares_two_models_costs(frozen: Frozen) -> bool:
    return sum(map(is_target, frozen.models)) > 1 and frozen.decision.objective == "cost"


def _add_call(
    trial: HeldOutTrial, frozen: Frozen, role: str, reply: Json, state: str, charged: int
) -> None:
    version, traffic = frozen.decision.version, reply.get("traffic")
    trial.lacks_usage |= state in Call.OF_UNKNOWN_USAGE
    trial.skipped_gateway |= bool(traffic and not traffic["calls"])
    trial.cut_off |= reply.get("at_default_cap", False) and trial.score != 1
    trial.over_limit |= reply.get("over_limit", False) and trial.score != 1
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
