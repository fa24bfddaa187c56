"""One pipeline for every method: check instruments, search, seal one candidate, confirm, rule."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from labapp.base.artifacts import store
from labapp.base.database import closing_connection
from labapp.claims import models as stored
from labapp.datasets.splits import group_count
from labapp.engine.confirmation import DOING, confirm
from labapp.engine.controls import control_scores
from labapp.engine.evaluator import Evaluator
from labapp.engine.forecast import Forecast
from labapp.engine.lab import RunLab
from labapp.engine.live_status import LiveStatus
from labapp.engine.measuring import measure
from labapp.engine.notes import find_notes, tested_cases
from labapp.engine.seal import Seal
from labapp.engine.stages import Stages
from labapp.engine.standing import findings_on_set_up
from labapp.engine.steps import RunSteps
from labapp.engine.trying import try_out
from labapp.protocols.experiment import Experiment
from labapp.protocols.frozen import Frozen
from labapp.protocols.measuring import only_measures
from labapp.protocols.unseen import find_unseen
from methods.core.bundle import Bundle
from methods.core.canonical import Json, canonical
from methods.core.cases import Split
from methods.core.errors import OutOfBudget
from methods.core.spend import Spend
from methods.core.wording import count
from methods.framework.measurements import CheckReading, ControlScore
from methods.ledger.claims import ROOT, Claim
from methods.ledger.ledger import Ledger
from methods.ledger.root_claim import close_root_claim, evidence_document, open_root_claim
from methods.stats.findings import Finding
from methods.stats.stages import Ruling
from methods.stats.verdict import FEWEST_GROUPS, Verdict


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
    candidate: Bundle | None = None

    async def run(self) -> Ruling:
        if self.experiment.is_try:
            return await try_out(self.experiment, self.evaluator, self.live)
        self.live.enter("search", "Searching")
        seal = Seal.model_validate(await self.steps.record("seal", None, self._search))
        self.live.metrics = seal.metrics
        if not self.experiment.confirms:
            return Ruling(None, seal.reason)
        self.candidate = store.get_bundle(seal.candidate) if seal.candidate else None
        if self.candidate and not seal.reason:
            self.live.enter("confirm", DOING)
            ruling = await confirm(
                self.frozen,
                self.experiment,
                self.candidate,
                seal,
                self.steps,
                self.evaluator,
                self.live,
            )
        elif seal.measures:
            ruling = await measure(
                self.frozen, self.experiment, self.steps, self.evaluator, self.live
            )
        else:
            ruling = _ended_early(seal)
        if ruling.guardrails:
            self.live.report("guardrails", [each.model_dump() for each in ruling.guardrails])
        await asyncio.to_thread(self._report_beside, ruling)
        if not self.experiment.method.baseline_alone:
            await self._close_root(self._ledger(seal.claims), ruling)
        elif seal.claims:
            self._ledger(seal.claims).close(ROOT, "unresolved", "A measurement compares nothing.")
        return ruling

    async def _search(self) -> Json:
        experiment, meter, ledger = self.experiment, self.steps.journal.meter, self._ledger(())
        if experiment.confirms and not experiment.method.baseline_alone:
            open_root_claim(ledger, experiment.decision)
        elif experiment.stages:
            ledger.open_root(experiment.question)  # For the instruments' claims to stand under.
        if experiment.confirms and not experiment.stop_after:
            meter.set_aside = self.forecast.share
        stages = Stages(experiment, self.steps, self.evaluator, self.forecast, ledger, self.live)
        if ending := await stages.run():
            seal = Seal(metrics=self.live.metrics, claims=list(ledger.claims.values()))
            seal.verdict, seal.reason = ending.verdict, ending.reason
            return seal.model_dump(mode="json")
        self.live.enter("search", "Searching")
        lab = RunLab(experiment, self.steps, self.evaluator, self.forecast, ledger, self.live)
        stopped = None
        try:
            if experiment.start.model:
                await lab.score_todays_model()
            candidate = await lab.search(experiment.method)
        except OutOfBudget as out:
            candidate, stopped = lab.best, out
            self.live.report("search_stopped_by", out.limit)
        meter.set_aside = Spend
        seal = Seal(metrics=self.live.metrics, claims=list(ledger.claims.values()))
        if not experiment.confirms:
            seal.reason = lab.conclusion or (f"Stopped: {stopped}." if stopped else "Completed.")
        elif only_measures(experiment):
            seal.measures = True
        elif candidate.sha256 == experiment.baseline.sha256:
            seal.verdict, seal.reason = "inconclusive", self._why_no_candidate(lab, stopped)
        else:
            seal.candidate = await asyncio.to_thread(store.put_bundle, candidate)
            if experiment.decision.version > 1:
                seal.set_aside = await asyncio.to_thread(experiment.quoted, [candidate])
            seal.unseen = await self.steps.read(
                partial(find_unseen, experiment, candidate, seal.set_aside, self.frozen_at)
            )
            seal.verdict, seal.reason = self._obstacle(candidate, set(seal.set_aside))
        return seal.model_dump(mode="json")

    def _why_no_candidate(self, lab: RunLab, stopped: OutOfBudget | None) -> str:
        if self.experiment.conditions and not lab.conclusion:
            why = "The candidate is the same as the baseline"
        elif lab.conclusion:
            why = lab.conclusion.removesuffix(".")
        elif stopped:
            why = f"Nothing had beaten the baseline on validation when {stopped}"
        elif lab.tried_another:
            why = "Nothing beat the baseline on validation"
        else:
            why = "The search produced no usable change"
        return f"{why}, so there is no candidate and the held-out cases stay unused."

    def _obstacle(self, candidate: Bundle, quoted: set[int]) -> tuple[Verdict | None, str]:
        """What stands between this candidate and its look, if anything does."""
        rules = replace(self.experiment.rules, by_a_person=bool(self.experiment.conditions))
        if problems := rules.shipping_problems(candidate, self.steps.caller.cut_off_replies):
            return "discard", f"The candidate was not tested, because {'; '.join(problems)}."
        left = [case for n, case in enumerate(self.experiment.cases("heldout")) if n not in quoted]
        if group_count(left) < FEWEST_GROUPS:
            return "inconclusive", (
                f"The candidate quotes {count(len(quoted), 'held-out case')}, and too few are left "
                "to test it, so they stay unused."
            )
        meter = self.steps.journal.meter
        self.forecast.expect(candidate)
        if limit := meter.limits.passed_by(meter.spent + self.forecast.likely()):
            return "inconclusive", (
                f"What is left of budget.{limit} cannot cover the confirmation, which likely needs "
                f"{self.forecast.likely().show(limit)}, so the held-out cases stay unused."
            )
        return None, ""

    @closing_connection()
    def _report_beside(self, ruling: Ruling) -> None:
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
        findings = list(ruling.findings)
        if result and self.candidate:
            wrote = (
                self.candidate.sha256 if experiment.baseline.changed_paths(self.candidate) else ""
            )
            findings += findings_on_set_up(self.frozen, self.live.metrics, wrote)
            findings += find_notes(run_id, experiment, self.candidate, result, scores)
        if findings:
            self.live.report("warnings", [each.model_dump() for each in findings])

    async def _close_root(self, ledger: Ledger, ruling: Ruling) -> None:
        evidence = None
        if ruling.confirmation:
            document = evidence_document(ruling.confirmation, self.experiment.decision)
            evidence = await self.steps.store(canonical(document).encode())
        verdict = ruling.verdict or "inconclusive"
        close_root_claim(ledger, verdict, ruling.reason, evidence, ruling.statistical)

    def _ledger(self, claims: Sequence[Claim]) -> Ledger:
        journal = self.steps.journal

        def save(claim: Claim) -> None:
            if len(claim.history) >= self.claim_events.get(claim.id, 0):
                journal.writer.add(stored.Claim.of(journal.run_id, claim))

        return Ledger(journal.load, save, claims)


def _ended_early(seal: Seal) -> Ruling:
    findings = []
    if seal.verdict == "invalid":
        findings.append(Finding(code="instrument_failed", message=seal.reason, effect="invalid"))
    elif seal.verdict == "discard":
        findings.append(Finding(code="candidate_refused", message=seal.reason, effect="discard"))
    return Ruling(seal.verdict, seal.reason, findings=findings)
