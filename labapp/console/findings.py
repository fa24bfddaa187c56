from collections.abc import Iterable

from labapp.console.command import say
from labapp.journal.probe import Finding


def print_findings(findings: Iterable[Finding]) -> bool:
    """Print each as it comes, and say whether all passed."""
    passed = True
    for finding in findings:
        say(f"{'ok  ' if finding.passed else 'FAIL'}  {finding.name}: {finding.detail}")
        passed &= finding.passed
    return passed
