"""The confusion matrix of a task whose answers are labels, with precision, recall and F1.

It holds labels and counts alone. A reply that is no label is counted, and never quoted.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from pydantic import BaseModel

from methods.core.cases import Case
from methods.core.scoring.base import Scorer
from methods.core.scoring.text import Choice, Contains, Exact
from methods.core.scoring.words import fold
from methods.core.wording import one_line

MOST_LABELS, LONGEST_LABEL, CASES_A_LABEL = 200, 80, 2
NO_LABEL = "(no label)"
WIDEST = 12
"""A matrix of more labels is not shown whole."""
COMMONEST = 10
Answered = tuple[str, str, float]
"""A trial's expected answer, its extracted one and its score."""


def labels_of(scorer: Scorer, cases: Sequence[Case]) -> list[str]:
    """The scorer's list, or else the expected answers where they are few, short and repeat."""
    if listed := scorer.choices():
        return listed
    if not isinstance(scorer, Exact | Contains):
        return []
    answers = {fold(each): each for case in cases for each in scorer.wanted(case.expected)}
    are_labels = len(answers) <= MOST_LABELS and are_short_and_recur(answers, len(cases))
    return sorted(answers.values()) if are_labels else []


def are_short_and_recur(distinct: Collection[str], cases: int) -> bool:
    are_short = all(len(answer) <= LONGEST_LABEL for answer in distinct)
    return are_short and 2 <= len(distinct) <= cases / CASES_A_LABEL


class LabelScores(BaseModel, frozen=True):
    precision: float | None
    """None if this side never gave the label."""
    recall: float | None
    """None if no case expects it."""
    f1: float


class Side(BaseModel, frozen=True):
    name: str
    counts: dict[str, dict[str, int]]
    """By the expected label and then the given one, without zeros."""
    scores: dict[str, LabelScores]
    macro: LabelScores
    """The mean over the labels that some case expects."""

    def count(self, expected: str, given: str) -> int:
        return self.counts.get(expected, {}).get(given, 0)


@dataclass(frozen=True)
class LabelRow:
    label: str
    trials: int
    scores: list[LabelScores]
    """For each side."""


@dataclass(frozen=True)
class Mistake:
    expected: str
    given: str
    counts: list[int]
    """For each side."""


class Confusion(BaseModel, frozen=True):
    labels: list[str]
    """Those that were expected or given, the commonest first."""
    sides: list[Side]

    @property
    def is_small(self) -> bool:
        return len(self.labels) <= WIDEST

    @property
    def columns(self) -> list[str]:
        unlabelled = any(NO_LABEL in row for side in self.sides for row in side.counts.values())
        return [*self.labels, NO_LABEL] if unlabelled else self.labels

    @property
    def matrices(self) -> list[tuple[str, list[tuple[str, list[int]]]]]:
        """Each side's name, and a row for each expected label."""
        expected, columns = [e for e in self.labels if e in self.sides[0].counts], self.columns
        return [
            (side.name, [(e, [side.count(e, given) for given in columns]) for e in expected])
            for side in self.sides
        ]

    @property
    def rows(self) -> list[LabelRow]:
        """The lowest F1 of the last side first."""
        rows = [
            LabelRow(
                label,
                sum(self.sides[0].counts.get(label, {}).values()),
                [side.scores[label] for side in self.sides],
            )
            for label in self.labels
        ]
        return sorted(rows, key=lambda row: (not row.trials, row.scores[-1].f1, -row.trials))

    @property
    def commonest(self) -> list[Mistake]:
        pairs = {(e, g) for side in self.sides for e, row in side.counts.items() for g in row}
        mistakes = [
            Mistake(expected, given, [side.count(expected, given) for side in self.sides])
            for expected, given in sorted(pairs)
            if expected != given
        ]
        return sorted(mistakes, key=lambda m: (-max(m.counts), -m.counts[-1]))[:COMMONEST]


def confusion_of(
    scorer: Scorer, cases: Sequence[Case], sides: Mapping[str, Iterable[Answered]]
) -> Confusion | None:
    """None unless the cases' answers are labels."""
    spelled = {fold(label): one_line(label) for label in labels_of(scorer, cases)}
    if not spelled or not isinstance(scorer, Choice | Exact | Contains):
        return None

    def labelled(expected: str, extracted: str, score: float) -> tuple[str, str]:
        # Of several acceptable labels the first stands for all, so that both sides agree.
        wanted = spelled.get(fold(next(iter(scorer.wanted(expected)), "")), NO_LABEL)
        given = spelled.get(fold(extracted), NO_LABEL)
        if score == 1:
            return wanted, wanted
        return wanted, NO_LABEL if given == wanted else given

    counts = {name: Counter(labelled(*each) for each in its) for name, its in sides.items()}
    counts = {
        name: Counter({p: n for p, n in c.items() if p[0] != NO_LABEL})
        for name, c in counts.items()
    }
    if not counts or not all(counts.values()):
        return None
    support = Counter(expected for expected, _ in next(iter(counts.values())).elements())
    met = {label for each in counts.values() for pair in each for label in pair} - {NO_LABEL}
    labels = sorted(met, key=lambda label: (-support[label], label))
    return Confusion(labels=labels, sides=[_side(n, c, labels) for n, c in counts.items()])


def _side(name: str, counts: Counter[tuple[str, str]], labels: Sequence[str]) -> Side:
    expected, given = Counter[str](), Counter[str]()
    rows: dict[str, dict[str, int]] = {}
    for (wanted, said), number in sorted(counts.items()):
        expected[wanted] += number
        given[said] += number
        rows.setdefault(wanted, {})[said] = number
    scores = {
        label: LabelScores(
            precision=counts[label, label] / given[label] if given[label] else None,
            recall=counts[label, label] / expected[label] if expected[label] else None,
            f1=2 * counts[label, label] / max(1, given[label] + expected[label]),
        )
        for label in labels
    }
    own = [scores[label] for label in labels if expected[label]]
    macro = LabelScores(
        precision=fmean(each.precision or 0 for each in own),
        recall=fmean(each.recall or 0 for each in own),
        f1=fmean(each.f1 for each in own),
    )
    return Side(name=name, counts=rows, scores=scores, macro=macro)
