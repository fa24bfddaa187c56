"""Which runs may be approved."""

from labapp.protocols.frozen import Frozen
from labapp.runs.models import Run
from methods.registry import METHODS
from methods.scoring.judges.calibration import Certificate
from methods.scoring.rubric import JUDGE


def why_unproven(run: Run) -> str | None:
    if run.erased:
        return "it was erased"
    if run.verdict != "keep" or not run.sealed:
        return f"its verdict is {run.verdict}" if run.verdict else f"it is {run.status}"
    frozen = run.protocol.frozen
    if not frozen.decision.sealed:
        return "its result is unsealed"
    if frozen.rubric_sha256 and not _certifies(run.measurements.certificate, frozen):
        return "its judge has no certificate"
    if frozen.method.name not in METHODS:
        return f"its method, {frozen.method.name}, is not installed"
    if not run.sealed.changed_paths:
        return None  # Only its model is new, so the method has written nothing.
    return frozen.method_class.approval_problem(run.metrics, run.sealed.sha256)


def _certifies(certificate: Certificate | None, frozen: Frozen) -> bool:
    if not certificate or not certificate.passed:
        return False
    used = (frozen.models[JUDGE].fingerprint, frozen.rubric_sha256)
    return (certificate.fingerprint, certificate.rubric_sha256) == used
