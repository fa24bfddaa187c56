"""Finding what a batch's new rules have broken, and which of them did it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from methods.ace.playbook import Bullet
from methods.core.cases import Case, normalise
from methods.core.framework.harness import Outcome
from methods.core.rendering.bm25 import Bm25


@dataclass
class Scores:
    """Each training case's latest score."""

    cases: dict[str, Case] = field(default_factory=dict)
    latest: dict[str, float] = field(default_factory=dict)

    def note(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> None:
        for case, outcome in zip(cases, outcomes, strict=True):
            if outcome.score is not None:
                self.cases[case.id], self.latest[case.id] = case, outcome.score

    def is_right(self, case: Case) -> bool:
        return self.latest.get(case.id) == 1

    def most_at_risk(self, rules: Sequence[str], number: int) -> list[Case]:
        """Of the cases that were right, those whose words are most like the rules'."""
        right = list(filter(self.is_right, self.cases.values()))
        if len(right) <= number:
            return right
        return [right[n] for n in Bm25(c.input for c in right).nearest(" ".join(rules), number)]


def culprit(new: Sequence[Bullet], case: Case, outcome: Outcome) -> Bullet | None:
    """A rule that names the wrong answer, or else the one that is most about the case.

    One that names only the right answer may well be about the case, since it was written for it.
    """
    naming = [bullet for bullet in new if _names(bullet, outcome.extracted or outcome.answer)]
    suspects = naming or [bullet for bullet in new if not _names(bullet, case.expected)]
    found = Bm25(bullet.text for bullet in suspects).matches(case.input, 1) if suspects else []
    return suspects[found[0]] if found else next(iter(naming), None)


def _names(bullet: Bullet, answer: str) -> bool:
    return bool(normalise(answer)) and normalise(answer) in normalise(bullet.text)
