"""Findings on how a run was set up. They leave its verdict as it is, and make it no proof."""

from collections.abc import Iterator

from labapp.protocols.frozen import Frozen
from methods.framework.measurements import Measurements
from methods.framework.method import Metrics
from methods.scoring.judges.calibration import Certificate
from methods.scoring.rubric import JUDGE
from methods.stats.findings import Finding


def findings_on_set_up(frozen: Frozen, metrics: Metrics, written: str) -> Iterator[Finding]:
    """`written` is the candidate's hash. It is empty if only the model is new."""
    if not frozen.decision.sealed:
        yield Finding(code="unsealed", message="Its result is unsealed.")
    certificate = Measurements.model_validate(metrics).certificate
    if frozen.rubric_sha256 and not _certifies(certificate, frozen):
        yield Finding(code="judge_uncertified", message="Its judge has no certificate.")
    if written and (problem := frozen.method_class.approval_problem(metrics, written)):
        yield Finding(code="method_objects", message=f"{problem[0].upper()}{problem[1:]}.")


def _certifies(certificate: Certificate | None, frozen: Frozen) -> bool:
    if not certificate or not certificate.passed:
        return False
    used = (frozen.models[JUDGE].fingerprint, frozen.rubric_sha256)
    return (certificate.fingerprint, certificate.rubric_sha256) == used
