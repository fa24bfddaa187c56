"""Whether a run proves its change, and whether a reviewer may ship it if not."""

from labapp.engine.caveats import findings_on_set_up
from labapp.runs.models import Run
from methods.core.registry import METHODS


def why_unproven(run: Run) -> str | None:
    """The one test behind an approval and `--require keep`."""
    if run.erased:
        return "it was erased"
    if run.verdict != "keep" or not run.sealed:
        return f"its verdict is {run.verdict}" if run.verdict else f"it is {run.status}"
    frozen = run.protocol.frozen
    if frozen.method.name not in METHODS:
        return f"its method, {frozen.method.name}, is not installed"
    # Found again, since runs under the earlier rules did not list them.
    written = run.sealed.sha256 if run.sealed.changed_paths else ""
    for finding in findings_on_set_up(frozen, run.metrics, written):
        return finding.message[0].lower() + finding.message[1:].removesuffix(".")
    return None


def why_unacceptable(run: Run) -> str | None:
    """Why it cannot be approved even as unproven."""
    if run.erased or run.verdict == "invalid":
        return why_unproven(run)
    if run.verdict == "discard" and not run.confirmation:
        return "its candidate breaks the protocol's rules, and was never tested"
    return None
