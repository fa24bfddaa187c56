"""What an audit of an uploaded data set finds. It names rows, and quotes no held-out text."""

from collections import Counter, defaultdict

from labapp.datasets.splits import Splits, group_count
from methods.core.cases import normalise
from methods.core.stats.verdict import FEWEST_GROUPS
from methods.core.wording import count, first_few

LOPSIDED = 0.8
NO_ANSWERS = "No case has an expected answer. Add some, or score with a person, checks or a rubric."


def find_problems(splits: Splits) -> list[str]:
    cases = [case for members in splits.values() for case in members]
    copies = defaultdict(list)
    for case in cases:
        copies[case.identity].append(case)
    repeated = [group for group in copies.values() if len(group) > 1]
    disputed = [group for group in repeated if len({normalise(c.expected) for c in group}) > 1]
    unanswered = [[case] for case in cases if not case.expected.strip()]

    findings = [NO_ANSWERS] if (bare := len(unanswered) == len(cases)) else []
    for groups, text in (
        (repeated, "Repeated inputs, each kept in one split as one group"),
        (disputed, "Copies of an input that expect different answers"),
        ([] if bare else unanswered, "Cases with no expected answer, which most scorers refuse"),
    ):
        rows = [" and ".join(c.origin.rpartition(", ")[2] for c in group[:3]) for group in groups]
        findings += [f"{text}: {first_few(rows, 5, '; ')}."] if rows else []
    [(_, commonest)] = Counter(normalise(case.expected) for case in cases).most_common(1)
    if commonest >= LOPSIDED * len(cases) and not unanswered:
        findings.append(f"{commonest / len(cases):.0%} of the cases expect the same answer.")
    if (heldout := group_count(splits["heldout"])) < FEWEST_GROUPS:
        findings.append(f"{count(heldout, 'held-out group')}: a verdict needs {FEWEST_GROUPS}.")
    return findings
