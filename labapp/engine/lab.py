"""The Lab that a method is given."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from labapp.base.artifacts import store
from labapp.base.extensions import hooks
from labapp.datasets.splits import Splits
from labapp.engine.forecast import Forecast
from labapp.engine.live_status import LiveStatus
from labapp.engine.steps import RunSteps
from labapp.engine.trials import Evaluator, FinishedTrial
from labapp.engine.validating import Validating
from labapp.journal import keys
from labapp.protocols.experiment import Experiment
from labapp.runs.models import Candidate
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.concurrency import in_order
from methods.core.errors import AssayError, OutOfBudget
from methods.core.framework.harness import Outcome, with_trace
from methods.core.framework.lab import OnScore, Validation, Validations
from methods.core.framework.measurements import Measurements, VariantScore
from methods.core.framework.method import Method
from methods.core.framework.optional import RunsAnAgent
from methods.core.ledger.ledger import Ledger
from methods.core.rendering.skill_files import skill_folders
from methods.core.roles import TARGET
from methods.core.sandbox import Capability
from methods.core.spend import Spend
from methods.core.steps import record_value


@dataclass(frozen=True)
class Offer:
    bundle: Bundle
    parent: Bundle
    note: str
    on_score: OnScore | None


class RunLab(RunSteps):
    """Puts a method's keys under `search/`, where they cannot meet the pipeline's own."""

    prefix = keys.SEARCH

    def __init__(
        self,
        experiment: Experiment,
        steps: RunSteps,
        evaluator: Evaluator,
        forecast: Forecast,
        ledger: Ledger,
        live: LiveStatus,
    ) -> None:
        # No method may reach the held-out cases, or the files that they brought.
        seen: Splits = {
            split: cases for split, cases in experiment.splits.items() if split != "heldout"
        }
        experiment = replace(experiment, splits=seen)
        files = {n: data for n, data in steps.files.items() if not experiment.task.is_sealed(n)}
        super().__init__(steps.caller, steps.executor, files)
        self.question, self.seed = experiment.question, experiment.seed
        self.train, self.draft = experiment.cases("train"), experiment.draft
        self.protected, self.decision = experiment.rules.protected, experiment.decision
        opens_files = isinstance(experiment.task, RunsAnAgent)
        self.skill_folders: Sequence[str] = skill_folders(experiment.start) if opens_files else ()
        self.budget = experiment.budget
        self.model = experiment.start.model
        if self.model:
            # The other model brings the saving, so the search is for the quality that it lacks.
            self.decision = self.decision.model_copy(update={"objective": "quality"})
        self.ledger, self.shown_answer = ledger, experiment.scorer.shown_answer
        self.choices: Sequence[str] = experiment.scorer.choices()
        self.wants_answer_alone = experiment.scorer.wants_answer_alone()
        pinned = experiment.pins.get("capabilities", {})
        self.capabilities: Mapping[str, Capability] = {
            n: Capability(**pinned[n]) for n in sorted(pinned)
        }
        self.conclusion = ""
        self.marks: list[tuple[Spend, float]] = []
        """Each validation score of its own, with what it had spent by then."""
        self.validations = Validations(experiment.start)
        self._experiment, self._rules = experiment, experiment.rules
        if experiment.conditions:
            # A control lacks the protected text by design. The seal still checks the candidate.
            self._rules = replace(self._rules, protected=(), by_a_person=True)
        self._on_other_models = [each for each in experiment.conditions.values() if each.model]
        self._validation = experiment.cases("validation")
        self._evaluator, self._forecast, self._live = evaluator, forecast, live
        self._asked: dict[str, None] = {}
        self._planned = experiment.work.trials
        self._tried = 0
        self._doing = "Searching"
        self._label = ""
        self._offered: Offer | None = None
        self._held_back = Spend()
        self._not_holding = 0
        """Validations under way. What is held back is for those."""

    async def search(self, method: Method) -> Bundle:
        """Run a method, holding back one validation for its last offer, should the budget end."""
        try:
            with self.journal.meter.holding_back(self._with_held_back):
                return await method.search(self, self._experiment.start)
        except OutOfBudget:
            if (last := self._offered) and not self.problems(last.bundle):
                self.progress("Scoring what was learned before the budget ran out")
                with suppress(OutOfBudget):
                    scored = await self.validate(
                        "last-offer", last.bundle, parent=last.parent, note=last.note
                    )
                    if last.on_score:
                        await last.on_score(scored)
            raise

    def _with_held_back(self, outer: Spend) -> Spend:
        return outer if self._not_holding else outer + self._held_back

    async def score_todays_model(self) -> None:
        """For a migration to be measured against. It is no candidate, so it cannot be `best`."""
        self.progress("Scoring the baseline on today's model")
        validation = await (
            await self._validating("todays-model", self._experiment.baseline)
        ).whole()
        report_variant(self._live, self._experiment, validation, -1, "baseline")
        self._tried = 0

    async def offer(
        self,
        key: str,
        bundle: Bundle,
        *,
        parent: Bundle,
        note: str,
        on_score: OnScore | None = None,
    ) -> None:
        if bundle.sha256 in self.validations.started or self.problems(bundle):
            return
        earlier, meter = self._offered, self.journal.meter
        self._offered = Offer(bundle, parent, note, on_score)
        self._expect()
        # Recorded, since a resumed run has spent more by the time that it comes here again.
        lacking = meter.limits.passed_by(meter.committed)
        if lacking := await record_value(self, f"{key}/offer", bundle.sha256, lacking):
            if earlier and earlier.bundle.sha256 not in self.validations.started:
                self._offered = earlier
                self._expect()
            raise OutOfBudget(lacking)

    def _expect(self) -> None:
        """Keep the budget's reserves in step with the bundles that could yet be confirmed."""
        offered = [self._offered.bundle] if self._offered else []
        waiting = [bundle for bundle in offered if bundle.sha256 not in self.validations.started]
        self._forecast.expect(*self.validations.contenders(), *waiting, *self._on_other_models)
        self._held_back = self._forecast.validation([self.best, *waiting][-1])

    @contextmanager
    def _spending_what_is_held(self) -> Iterator[None]:
        self._not_holding += 1
        try:
            yield
        finally:
            self._not_holding -= 1

    @property
    def best(self) -> Bundle:
        return self.validations.best(self._asked)

    @property
    def tried_another(self) -> bool:
        return bool(self.validations.done.keys() - {self._rules.baseline.sha256})

    def problems(self, bundle: Bundle) -> list[str]:
        return self._rules.problems(bundle, self.caller.cut_off_replies)

    async def practise(self, key: str, bundle: Bundle, cases: Sequence[Case]) -> list[Outcome]:
        self._rules.check(bundle, self.caller.cut_off_replies)
        trials = await (await self._trials(key, "train", bundle, cases))(range(len(cases)))
        return [with_trace(tried.outcome) for tried in trials]

    async def validate(
        self,
        key: str,
        bundle: Bundle,
        *,
        parent: Bundle | None = None,
        note: str = "",
        whole: bool = False,
    ) -> Validation:
        started = self.validations.started
        if bundle.sha256 not in started:
            self._rules.check(bundle, self.caller.cut_off_replies)
            row = Candidate(
                run_id=self.journal.run_id,
                sha256=bundle.sha256,
                position=next(self.validations.positions),
                parent=parent.sha256 if parent else "",
                note=self._label + note,
            )
            rivals = [] if whole or self._needs_whole_scores else list(self._asked)
            task = asyncio.create_task(self._validate(key, bundle, row, rivals))
            started[bundle.sha256] = (bundle, task)
        first = bundle.sha256 not in self._asked
        self._asked[bundle.sha256] = None
        validation = await started[bundle.sha256][1]
        if whole and validation.dropped_after:
            if finish := self.validations.to_finish.pop(bundle.sha256, None):
                started[bundle.sha256] = (bundle, asyncio.create_task(finish()))
            validation = await started[bundle.sha256][1]
        if first:
            self._expect()  # It may have been validated in another heat.
            self.marks.append((self.total, validation.mean))
        return validation

    def capability_skill(self, name: str) -> Mapping[str, bytes]:
        return {path: store.get(sha) for path, sha in self.capabilities[name].skill.items()}

    async def search_literature(self, key: str, query: str, page: int = 1) -> Json:
        search = partial(hooks("EFFECTS")["literature"], self.journal, query, page)
        return await self.record(key, {"query": query, "page": page}, search, kind="literature")

    def full_key(self, key: str) -> str:
        return self.prefix + key

    def report(self, name: str, value: Json) -> None:
        if name in Measurements.model_fields:
            raise AssayError(f"A method may not report {name}, on which approvals rest.")
        self._live.report(name, value)

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        self._doing = text
        self._live.show(
            self._label + text, *((self._tried, self._planned) if self._planned else (done, total))
        )

    def conclude(self, sentence: str) -> None:
        self.conclusion = sentence

    @property
    def _needs_whole_scores(self) -> bool:
        """A saving may go with a lower score. Earlier releases' runs go on as they began."""
        experiment = self._experiment
        return bool(self.decision.saves or experiment.other_models or self.decision.version < 3)

    async def _validate(
        self, key: str, bundle: Bundle, row: Candidate, rivals: Sequence[str]
    ) -> Validation:
        """`rivals` were asked for before it. They are awaited, so that timing decides nothing."""
        self._expect()
        if tasks := [self.validations.started[sha][1] for sha in rivals]:
            await asyncio.wait(tasks)  # One that failed or was cancelled is no rival.
        earlier = [self.validations.done[sha] for sha in rivals if sha in self.validations.done]
        with self._spending_what_is_held():
            scoring = await self._validating(key, bundle)
            best = max(earlier, key=lambda each: each.mean, default=None)
            validation = await (scoring.against(best, self.seed) if best else scoring.whole())
        report_variant(self._live, self._experiment, validation, row.position, row.note)
        row.score = validation.mean
        if tried := validation.dropped_after:
            row.note += f", dropped after {tried:,} of {len(self._validation):,} cases"
            self._tried += len(self._validation) - tried
            self.validations.to_finish[bundle.sha256] = partial(self._finish, scoring)
        await asyncio.to_thread(store.put_bundle, bundle)
        self.journal.writer.add(row)
        self.validations.done[bundle.sha256] = validation
        self._expect()
        return validation

    async def _finish(self, scoring: Validating) -> Validation:
        with self._spending_what_is_held():
            validation = self.validations.done[scoring.bundle.sha256] = await scoring.whole()
        self._expect()
        return validation

    async def _validating(self, key: str, bundle: Bundle) -> Validating:
        run = await self._trials(key, "validation", bundle, self._validation)
        return Validating(bundle, self._validation, self.decision.by_cases, run)

    async def _trials(
        self, key: str, stage: str, bundle: Bundle, cases: Sequence[Case]
    ) -> Callable[[Sequence[int]], Awaitable[list[FinishedTrial]]]:
        """What runs the cases at some positions."""
        run = await self._evaluator.load(self.prefix + key, stage, bundle, cases)

        async def one(_: int, position: int) -> FinishedTrial:
            tried = await run(f"{self.prefix}{key}/case/{position}", position, cases[position])
            self._evaluator.keep(tried)
            if stage == "validation":
                self._forecast.observe(bundle, tried.cost)
            self.total += tried.cost
            self._tried += 1
            self.progress(self._doing)
            return tried

        return partial(in_order, one)


def report_variant(
    live: LiveStatus, experiment: Experiment, validation: Validation, position: int, name: str
) -> None:
    if not experiment.other_models:
        return
    model = experiment.models_of(validation.bundle)[TARGET]
    per_case = validation.cost * (1 / len(experiment.cases("validation")))
    row = VariantScore(
        position=position,
        name=name,
        sha256=validation.bundle.sha256,
        model=model.name,
        score=validation.mean,
        picodollars=per_case.picodollars if model.priced else None,
        milliseconds=per_case.milliseconds,
    )
    rows = [*live.metrics.get("variants", ()), row.model_dump()]
    live.report("variants", sorted(rows, key=lambda each: each["position"]))
