"""The Lab that a method is given."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from labapp.base.artifacts import store
from labapp.base.extensions import hooks
from labapp.engine.evaluator import Evaluator, FinishedTrial
from labapp.engine.forecast import Forecast
from labapp.engine.heats import equal_share, run_heat
from labapp.engine.live_status import LiveStatus
from labapp.engine.steps import RunSteps
from labapp.engine.variants import report_variant
from labapp.protocols.experiment import Experiment
from labapp.runs.models import Candidate
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.concurrency import in_order
from methods.core.errors import AssayError, OutOfBudget
from methods.core.sandbox import Capability
from methods.core.spend import Spend
from methods.core.steps import record_value
from methods.framework.harness import Outcome
from methods.framework.heats import Heat
from methods.framework.lab import Validation, Validations
from methods.framework.measurements import Measurements
from methods.framework.method import Method
from methods.framework.trace import with_trace
from methods.ledger.ledger import Ledger


@dataclass(frozen=True)
class Offer:
    bundle: Bundle
    parent: Bundle
    note: str


class RunLab(RunSteps):
    """Puts a method's keys under `search/`, where they cannot meet the pipeline's own."""

    prefix = "search/"

    def __init__(
        self,
        experiment: Experiment,
        steps: RunSteps,
        evaluator: Evaluator,
        forecast: Forecast,
        ledger: Ledger,
        live: LiveStatus,
    ) -> None:
        # What the cases brought includes the held-out ones' files, which no method may reach.
        files = {n: data for n, data in steps.files.items() if not experiment.task.is_sealed(n)}
        super().__init__(steps.caller, steps.executor, files)
        self.question, self.seed = experiment.question, experiment.seed
        self.train, self.draft = experiment.cases("train"), experiment.draft
        self.protected, self.decision = experiment.rules.protected, experiment.decision
        self.budget = experiment.budget
        self.model = experiment.start.model
        if self.model:
            # The other model brings the saving, so the search is for the quality that it lacks.
            self.decision = self.decision.model_copy(update={"objective": "quality"})
        self.ledger, self.shown_answer = ledger, experiment.scorer.shown_answer
        pinned = experiment.pins.get("capabilities", {})
        self.capabilities: Mapping[str, Capability] = {
            n: Capability(**pinned[n]) for n in sorted(pinned)
        }
        self.conclusion = ""
        self.stopped_by = ""
        """The limit that the method says it has met."""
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
        self._planned = experiment.method.work(self.train, len(self._validation)).trials
        self._tried = 0
        self._doing = "Searching"
        self._label = ""
        self._offered: Offer | None = None
        self._held_back = Spend()
        self._not_holding = 0
        """Validations under way. What is held back is for those."""

    async def search(self, method: Method) -> Bundle:
        """Run a method, holding back one validation for its last offer, should the budget end."""
        meter, outer = self.journal.meter, self.journal.meter.set_aside
        meter.set_aside = lambda: outer() if self._not_holding else outer() + self._held_back
        try:
            return await method.search(self, self._experiment.start)
        except OutOfBudget:
            meter.set_aside = outer
            if (last := self._offered) and not self.problems(last.bundle):
                self.progress("Scoring what was learned before the budget ran out")
                with suppress(OutOfBudget):
                    await self.validate(
                        "last-offer", last.bundle, parent=last.parent, note=last.note
                    )
            raise
        finally:
            meter.set_aside = outer

    async def score_todays_model(self) -> None:
        """For a migration to be measured against. It is no candidate, so it cannot be `best`."""
        self.progress("Scoring the baseline on today's model")
        validation = await self._score("todays-model", self._experiment.baseline)
        report_variant(self._live, self._experiment, validation, -1, "baseline")
        self._tried = 0

    async def offer(self, key: str, bundle: Bundle, *, parent: Bundle, note: str) -> None:
        if bundle.sha256 in self.validations.started or self.problems(bundle):
            return
        earlier, self._offered, meter = (
            self._offered,
            Offer(bundle, parent, note),
            self.journal.meter,
        )
        self._expect()
        # Recorded, since a resumed run has spent more by the time that it comes here again.
        lacking = meter.limits.passed_by(meter.spent + meter.set_aside())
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
        trials = await self._evaluate(key, "train", bundle, cases)
        return [with_trace(tried.outcome) for tried in trials]

    async def validate(
        self, key: str, bundle: Bundle, *, parent: Bundle | None = None, note: str = ""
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
            started[bundle.sha256] = (bundle, asyncio.create_task(self._validate(key, bundle, row)))
        first = bundle.sha256 not in self._asked
        self._asked[bundle.sha256] = None
        validation = await started[bundle.sha256][1]
        if first:
            self._expect()  # It may have been validated in another heat.
            self.marks.append((self.total, validation.mean))
        return validation

    async def heats(
        self, methods: Sequence[Method], baseline: Bundle
    ) -> AsyncIterator[tuple[Heat, Bundle]]:
        self._held_back = Spend()  # Each heat holds back its own.
        work = self._experiment.method.work(self.train, len(self._validation))
        share = await equal_share(self, self._forecast.growth(work.added_bytes), len(methods))
        self.report("share", share)
        for method in methods:
            experiment = replace(self._experiment, method=method)
            lab = RunLab(experiment, self, self._evaluator, self._forecast, self.ledger, self._live)
            lab.prefix, lab._label = f"{self.prefix}{method.name}/", f"{method.name}: "
            lab.validations = self.validations
            heat = await run_heat(lab, method, share)
            self.validations.forget_unfinished()
            yield heat, store.get_bundle(heat.candidate)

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
        if name == "search_stopped_by" and self._label:
            self.stopped_by = value  # The end of a heat is not the end of the search.
        else:
            self._live.report(name, value)

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        self._doing = text
        self._live.show(
            self._label + text, *((self._tried, self._planned) if self._planned else (done, total))
        )

    def conclude(self, sentence: str) -> None:
        self.conclusion = sentence

    async def _validate(self, key: str, bundle: Bundle, row: Candidate) -> Validation:
        self._expect()
        with self._spending_what_is_held():
            validation = await self._score(key, bundle)
        report_variant(self._live, self._experiment, validation, row.position, row.note)
        row.score = validation.mean
        await asyncio.to_thread(store.put_bundle, bundle)
        self.journal.writer.add(row)
        self.validations.done[bundle.sha256] = validation
        self._expect()
        return validation

    async def _score(self, key: str, bundle: Bundle) -> Validation:
        trials = await self._evaluate(key, "validation", bundle, self._validation)
        outcomes = [tried.outcome for tried in trials]
        validation = Validation.of(bundle, self._validation, outcomes, self.decision.by_cases)
        return replace(validation, cost=sum((t.cost - t.judging for t in trials), Spend()))

    async def _evaluate(
        self, key: str, stage: str, bundle: Bundle, cases: Sequence[Case]
    ) -> list[FinishedTrial]:
        run = await self._evaluator.load(self.prefix + key, stage, bundle, cases)

        async def one(position: int, case: Case) -> FinishedTrial:
            tried = await run(f"{self.prefix}{key}/case/{position}", position, case)
            self._evaluator.keep(tried)
            if stage == "validation":
                self._forecast.observe(bundle, tried.cost)
            self.total += tried.cost
            self._tried += 1
            self.progress(self._doing)
            return tried

        return await in_order(one, cases)
