"""What the pipeline itself reports in a run's metrics. Verdicts and approvals read it typed."""

from pydantic import BaseModel

from methods.core.cases import Split
from methods.core.failure_kinds import FailureKinds
from methods.core.scoring.confusion import Confusion
from methods.core.scoring.human import Labelling
from methods.core.scoring.judges.calibration import Certificate
from methods.core.spend import dollars
from methods.core.stats.findings import Finding
from methods.core.stats.guardrails import GuardrailReading
from methods.core.stats.noise import Noise
from methods.core.stats.reliability import Reliability
from methods.core.stats.score import Measurement
from methods.core.wording import count, first_few


class Fault(BaseModel, frozen=True):
    task: str
    problem: str
    step: str


class Smoke(BaseModel, frozen=True):
    isolation: dict[str, bool]
    tasks: int
    faults: list[Fault]
    passed: bool

    @property
    def summary(self) -> str:
        if self.passed:
            return (
                f"Isolation holds, and in each of {count(self.tasks, 'task')} the reference "
                "solution passes and the empty patch fails."
            )
        found = [f"it is not shown that {name}" for name, ok in self.isolation.items() if not ok]
        found += [f"in {fault.task}, {fault.problem}" for fault in self.faults]
        return f"The smoke stage failed: {first_few(found, 5, '; ')}."


class CheckReading(BaseModel, frozen=True):
    name: str
    cases: int
    baseline: float | None
    candidate: float | None

    def __str__(self) -> str:
        moved = "unknown"
        if self.baseline is not None and self.candidate is not None:
            moved = f"{self.baseline:.1%} to {self.candidate:.1%}"
        return f"Check {self.name}: {moved}, on {count(self.cases, 'case')}."


class ControlScore(BaseModel, frozen=True):
    name: str
    split: Split
    score: float


class VariantScore(BaseModel, frozen=True):
    """How a bundle did on validation, in a run that tries another model."""

    position: int
    name: str
    sha256: str
    model: str
    score: float
    picodollars: int | None
    """For one case, as is the time. None when the model has no prices."""
    milliseconds: int

    @property
    def for_a_thousand(self) -> str:
        return dollars((self.picodollars or 0) * 1000)


class Measurements(BaseModel, frozen=True):
    smoke: Smoke | None = None
    certificate: Certificate | None = None
    advisor_certificate: Certificate | None = None
    aa: Noise | None = None
    labelling: Labelling | None = None
    measurement: Measurement | None = None
    confusion: Confusion | None = None
    failures: FailureKinds | None = None
    guardrails: list[GuardrailReading] = []
    variants: list[VariantScore] = []
    checks: list[CheckReading] = []
    pass_k: list[Reliability] = []
    controls: list[ControlScore] = []
    copied_cases: int = 0
    """How many training and validation cases the candidate quotes, and the baseline does not."""
    warnings: list[Finding] = []
