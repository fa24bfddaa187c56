"""The checks before a search: smoke test, judge calibration and A/A. Each can end the run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from labapp.engine.forecast import Forecast
from labapp.engine.live_status import LiveStatus
from labapp.engine.smoke import run_smoke
from labapp.engine.steps import RunSteps
from labapp.engine.trials import Evaluator
from labapp.protocols.experiment import Experiment
from labapp.protocols.looks import looks_so_far
from methods.core.cases import Case
from methods.core.concurrency import in_order
from methods.core.errors import OutOfBudget
from methods.core.framework.measurements import Smoke
from methods.core.ledger.automatic_claims import open_claim, settle_claim
from methods.core.ledger.claims import Relation
from methods.core.ledger.ledger import Ledger
from methods.core.scoring.judges.calibration import Certificate, calibrate
from methods.core.scoring.rubric import ADVISOR, JUDGE
from methods.core.stats.noise import Noise, measure_noise
from methods.core.stats.pairs import Pair
from methods.core.stats.stages import Ruling

Result = TypeVar("Result", Smoke, Certificate, Noise)
Progress = Callable[[int, int], None]
AA_STAGE = "aa"


@dataclass(frozen=True)
class Instrument:
    stage: str
    metric: str
    """Where the run shows its result. Its claim is named after this."""
    doing: str
    relation: Relation
    statement: str
    observable: str
    rule: str


SMOKE = Instrument(
    "smoke",
    "smoke",
    "Checking the sandbox and the verifiers",
    "instrument_of",
    "The sandbox isolates the agent, and each verifier tells a solution from no change.",
    "A probe inside the sandbox, and each verifier on the reference and on the empty patch.",
    "Every probe holds, every reference passes, and every empty patch fails.",
)
CALIBRATION = {
    role: Instrument(
        "calibration",
        metric,
        f"Calibrating the {role}",
        "instrument_of",
        f"The {role} applies the rubric as the labelled examples say that it should.",
        "Its scores of the labelled work, and of copies with planted instructions or padding.",
        "It passes 90% of the probes of each test, and every one with planted instructions.",
    )
    for role, metric in ((JUDGE, "certificate"), (ADVISOR, "advisor_certificate"))
}
AA = Instrument(
    "aa",
    "aa",
    "Running the baseline against itself",
    "control_for",
    "The baseline leaves room for a gain that the held-out cases could detect.",
    "The baseline's scores in two runs on the same training cases.",
    "The smallest detectable gain, at the measured noise, is within the headroom. "
    "A saving in cost needs no headroom.",
)


@dataclass(frozen=True)
class Stages:
    experiment: Experiment
    steps: RunSteps
    evaluator: Evaluator
    forecast: Forecast
    ledger: Ledger
    live: LiveStatus

    async def run(self) -> Ruling | None:
        """Why the run ends here, or None when it goes on to its search."""
        stages = {"smoke": self._smoke, "calibration": self._calibration, "aa": self._aa}
        for stage in self.experiment.stages:
            try:
                ending = await stages[stage]()
            except OutOfBudget as out:
                return Ruling("inconclusive", f"The {stage} stage did not finish, because {out}.")
            if ending.verdict:
                return ending
            if stage == self.experiment.stop_after:
                return Ruling("inconclusive", f"Stopped after {stage}, as asked. {ending.reason}")
        return None

    async def _smoke(self) -> Ruling:
        smoke = await self._claim(SMOKE, partial(run_smoke, self.steps, self.experiment))
        return Ruling(None if smoke.passed else "invalid", smoke.summary)

    async def _calibration(self) -> Ruling:
        certificate = await self._certify(JUDGE)
        # An advisor has no say in the verdict, so its failure only sets it aside.
        advised = certificate.passed and ADVISOR in self.experiment.models
        if advised and (await self._certify(ADVISOR)).passed:
            self.evaluator.take_advice()
        return Ruling(None if certificate.passed else "invalid", certificate.summary)

    async def _certify(self, role: str) -> Certificate:
        experiment, rubric = self.experiment, self.experiment.rubric
        assert rubric
        examples, model = rubric.examples(experiment.files), experiment.models[role]
        judge, guarded = rubric.judge(role), [each.check for each in experiment.guardrails]
        given = (self.steps, judge, examples, model.fingerprint, rubric.sha256)
        test = partial(calibrate, *given, guarded=guarded)
        return await self._claim(CALIBRATION[role], test)

    async def _aa(self) -> Ruling:
        measure = partial(run_aa, self.steps, self.experiment, self.evaluator, self.forecast)
        noise = await self._claim(AA, measure)
        if noise.passed:
            return Ruling(None, noise.summary)
        advice = "Add harder or more held-out cases, or set `aa: false` to go on regardless."
        return Ruling("inconclusive", f"No gain could be shown. {noise.summary} {advice}")

    async def _claim(
        self, instrument: Instrument, measure: Callable[[Progress], Awaitable[Result]]
    ) -> Result:
        claim_id = f"claim_{instrument.metric}"
        self.live.enter(instrument.stage, instrument.doing)
        open_claim(
            self.ledger,
            claim_id,
            instrument.relation,
            instrument.stage,
            statement=instrument.statement,
            observable=instrument.observable,
            rule=instrument.rule,
        )
        try:
            result = await measure(partial(self.live.show, instrument.doing))
        except OutOfBudget as out:
            self.ledger.close(claim_id, "unresolved", f"It did not finish, because {out}.")
            raise
        document = result.model_dump(mode="json") | {"summary": result.summary}
        await settle_claim(self.steps, self.ledger, claim_id, document, result.summary)
        self.live.report(instrument.metric, document)
        return result


async def run_aa(
    steps: RunSteps,
    experiment: Experiment,
    evaluator: Evaluator,
    forecast: Forecast,
    progress: Callable[[int, int], None],
) -> Noise:
    cases, done = experiment.aa_cases, 0
    look = await steps.record(
        "aa/look",
        None,
        lambda: steps.read(lambda: 1 + looks_so_far(experiment).number),
    )
    run = await evaluator.load(AA_STAGE, AA_STAGE, experiment.baseline, cases)

    async def twice(position: int, case: Case) -> Pair:
        nonlocal done
        trials = [await run(f"aa/case/{position}/{n}", position, case) for n in range(2)]
        for repeat, tried in enumerate(trials):
            forecast.observe(experiment.baseline, tried.cost)
            evaluator.keep(tried, repeat)
        progress(done := done + 1, len(cases))
        return Pair(case.group, case.weight, trials[0].outcome.score, trials[1].outcome.score)

    pairs = await in_order(twice, cases)
    return measure_noise(pairs, experiment.decision, look, experiment.heldout_sizes)
