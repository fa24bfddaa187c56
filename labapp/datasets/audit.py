"""What an audit of cases finds, such as a leaked answer. It quotes no held-out row."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from labapp.datasets.splits import Splits, group_count
from methods.core.cases import normalise
from methods.core.errors import AssayError
from methods.core.scoring.answers import acceptable_answers, python_as_json
from methods.core.stats.verdict import FEWEST_GROUPS
from methods.core.wording import count, first_few

LOPSIDED = 0.8
NO_ANSWERS = "No case has an expected answer. Add some, or score with a person, checks or a rubric."
COPIED, OFTEN = 0.95, 0.5
FEWEST_CASES = 5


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


def check_giveaways(splits: Splits) -> list[str]:
    """Refuse a column that copies the answer, and warn of one that often has it."""
    warnings = {}
    for split, cases in splits.items():
        columns: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for case in cases:
            sent = {f"{{{{{name}}}}}": text for name, text in case.variables.items()}
            for name, text in {"The context": case.context, **sent}.items():
                # An answer may well repeat the input, as in a task of correcting it.
                if text != case.input and case.expected.strip():
                    columns[name].append((normalise(text), normalise(case.expected)))
        for name, rows in columns.items():
            share = _copies(rows) / len(cases) if len(cases) >= FEWEST_CASES else 0
            found = f"{name} repeats the expected answer in {share:.0%} of the {split} cases"
            if share >= COPIED:
                raise AssayError(f"{found}, so a model need only copy it. Leave that column out.")
            if share >= OFTEN:
                warnings[name] = f"{found}. Make sure that the application has it when it asks."
    return list(warnings.values())


def _copies(rows: Sequence[tuple[str, str]]) -> int:
    """The most rows that hold their answer bare, or in the same words, such as "Label: …"."""
    frames: dict[str, list[str]] = defaultdict(list)
    for text, expected in rows:
        answers = acceptable_answers(python_as_json(expected)) if text != expected else [expected]
        for answer in answers:
            if answer in text:
                frames[text.replace(answer, "", 1)].append(answer)
                break
    # A list of the options holds every answer, and is one frame for each.
    return max(
        (len(each) for frame, each in frames.items() if not frame or len(set(each)) > 1), default=0
    )
