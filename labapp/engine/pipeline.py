"""The stages that the kinds of run share: check the instruments, search, seal, and report."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from labapp.base.database import closing_connection
from labapp.claims import models as stored
from labapp.engine.caveats import (
    control_scores,
    copied_cases,
    find_caveats,
    findings_on_set_up,
    tested_cases,
)
from labapp.engine.confusion import read_confusion
from labapp.engine.conversations import read_reliability
from labapp.engine.forecast import Forecast
from labapp.engine.heats import RacingLab
from labapp.engine.instruments import Stages
from labapp.engine.lab import RunLab
from labapp.engine.live_status import LiveStatus
from labapp.engine.steps import RunSteps
from labapp.engine.task_reports import read_task_report
from labapp.engine.trials import Evaluator
from labapp.journal import keys
from labapp.protocols.experiment import Experiment
from labapp.protocols.frozen import Frozen
from methods.core.bundle import Bundle
from methods.core.canonical import Json, canonical
from methods.core.cases import Split
from methods.core.errors import OutOfBudget
from methods.core.framework.measurements import CheckReading, ControlScore
from methods.core.framework.optional import HasEntrants
from methods.core.ledger.automatic_claims import close_root_claim, evidence_document
from methods.core.ledger.claims import Claim
from methods.core.ledger.ledger import Ledger
from methods.core.stats.findings import Finding
from methods.core.stats.stages import Ruling
from methods.core.stats.unseen import Unseen
from methods.core.stats.verdict import Verdict


class Seal(BaseModel):
    """Once this is recorded, a resumed run never searches again."""

    candidate: str | None = None
    verdict: Verdict | None = None
    reason: str = ""
    """Why the run ends here. Empty when the candidate goes on to its confirmation."""
    set_aside: list[int] = []
    """The positions of the held-out cases that the candidate quotes."""
    unseen: Unseen = Unseen()
    metrics: dict[str, Json] = {}
    claims: list[Claim] = []

    def ruling(self) -> Ruling:
        """Of a run that ends here."""
        findings = []
        if self.verdict == "invalid":
            findings.append(
                Finding(code="instrument_failed", message=self.reason, effect="invalid")
            )
        elif self.verdict == "discard":
            findings.append(
                Finding(code="candidate_refused", message=self.reason, effect="discard")
            )
        return Ruling(self.verdict, self.reason, findings=findings)


@dataclass(frozen=True)
class Searched:
    candidate: Bundle
    lab: RunLab
    stopped: OutOfBudget | None = None


@dataclass
class Pipeline:
    frozen: Frozen
    experiment: Experiment
    steps: RunSteps
    evaluator: Evaluator
    forecast: Forecast
    live: LiveStatus
    claim_events: dict[str, int]
    """How long each stored claim's history is, so that a replay does not wind it back."""
    frozen_at: datetime

    async def seal(self, search: Callable[[Ledger], Awaitable[Seal]]) -> Seal:
        """Check the instruments and then search, unless the end of that is recorded already."""

        async def work() -> Json:
            ledger = self.ledger(())
            seal = await search(ledger)
            seal.metrics, seal.claims = self.live.metrics, list(ledger.claims.values())
            return seal.model_dump(mode="json")

        self.live.enter("search", "Searching")
        seal = Seal.model_validate(await self.steps.record(keys.SEAL, None, work))
        self.live.metrics = seal.metrics
        return seal

    def sparing_the_confirmation(self) -> AbstractContextManager[None]:
        if self.experiment.stop_after:
            return nullcontext()
        return self.steps.journal.meter.holding_back(lambda _: self.forecast.share())

    async def check_instruments(self, ledger: Ledger) -> Seal | None:
        """The seal of a run that ends here."""
        stages = Stages(
            self.experiment, self.steps, self.evaluator, self.forecast, ledger, self.live
        )
        ending = await stages.run()
        return Seal(verdict=ending.verdict, reason=ending.reason) if ending else None

    async def search(self, ledger: Ledger) -> Searched:
        experiment = self.experiment
        self.live.enter("search", "Searching")
        kind = RacingLab if isinstance(experiment.method, HasEntrants) else RunLab
        lab = kind(experiment, self.steps, self.evaluator, self.forecast, ledger, self.live)
        try:
            if experiment.start.model:
                await lab.score_todays_model()
            return Searched(await lab.search(experiment.method), lab)
        except OutOfBudget as out:
            self.live.report("search_stopped_by", out.limit)
            return Searched(lab.best, lab, out)

    async def report(self, ruling: Ruling, candidate: Bundle | None = None) -> None:
        if ruling.guardrails:
            self.live.report("guardrails", [each.model_dump() for each in ruling.guardrails])
        await asyncio.to_thread(self._report_beside, ruling, candidate)

    @closing_connection()
    def _report_beside(self, ruling: Ruling, candidate: Bundle | None) -> None:
        """The controls and the findings. On a thread of its own, as scoring can outlast a lease."""
        experiment, run_id, result = self.experiment, self.steps.journal.run_id, ruling.confirmation
        split: Split = "heldout" if result else "validation"
        cases = tested_cases(run_id, experiment) if result else experiment.cases(split)
        controls = experiment.method.controls(experiment.cases("train"))
        scorable = cases if experiment.task.scores_replies else ()
        if scores := control_scores(experiment.scorer, experiment.decision, controls, scorable):
            shown = [ControlScore(name=n, split=split, score=s) for n, s in scores.items()]
            self.live.report("controls", [each.model_dump() for each in shown])
        if checks := [CheckReading(**dict(each)).model_dump() for each in ruling.checks]:
            self.live.report("checks", sorted(checks, key=lambda each: each["name"]))
        is_scored = result or "measurement" in self.live.metrics
        if is_scored and (
            found := read_confusion(run_id, self.frozen, experiment.cases("heldout"))
        ):
            self.live.report("confusion", found.model_dump())
        if is_scored and (
            rows := read_reliability(run_id, self.frozen, experiment.cases("heldout"))
        ):
            self.live.report("pass_k", [each.model_dump() for each in rows])
        own = read_task_report(run_id, self.frozen, self.live.metrics, result, candidate)
        for name, value in own.items():
            self.live.report(name, value)
        if copied := copied_cases(experiment, candidate) if candidate else []:
            self.live.report("copied_cases", len(copied))
        findings = list(ruling.findings)
        if result and candidate:
            wrote = candidate.sha256 if experiment.baseline.changed_paths(candidate) else ""
            findings += findings_on_set_up(self.frozen, self.live.metrics, wrote)
            findings += find_caveats(run_id, experiment, copied, result, scores)
        if findings:
            self.live.report("warnings", [each.model_dump() for each in findings])

    async def close_root(self, seal: Seal, ruling: Ruling) -> None:
        evidence = None
        if ruling.confirmation:
            document = evidence_document(ruling.confirmation, self.experiment.decision)
            evidence = await self.steps.store(canonical(document).encode())
        verdict = ruling.verdict or "inconclusive"
        close_root_claim(
            self.ledger(seal.claims), verdict, ruling.reason, evidence, ruling.statistical
        )

    def ledger(self, claims: Sequence[Claim]) -> Ledger:
        journal = self.steps.journal

        def save(claim: Claim) -> None:
            if len(claim.history) >= self.claim_events.get(claim.id, 0):
                journal.writer.add(stored.Claim.of(journal.run_id, claim))

        return Ledger(journal.load, save, claims)
