"""The `human` scorer: people choose between two replies, and only where they differ."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from methods.core.canonical import Json
from methods.core.scoring.base import Score, Scorer
from methods.core.scoring.judges.criteria import Criterion, check_names
from methods.core.scoring.judges.ready import Ready, with_ready_rubric
from methods.core.scoring.rubric import JUDGE, Rubric
from methods.core.stats.correction import labels_saved
from methods.core.stats.pairs import Draw
from methods.core.wording import count, first_few

Preference = Literal["baseline", "candidate", "tie"]
Place = tuple[int, int]
"""A held-out case's position, and the repeat."""
LEAD: Mapping[Preference, int] = {"baseline": -1, "tie": 0, "candidate": 1}
DRAW = "draw"
"""Where a trial's details hold its pair's `Draw`."""


class Human(Scorer, frozen=True):
    """People choose between the two replies, blind. It needs no expected answers."""

    title = "People choose"
    ready: Ready | None = Field(None, exclude=True)
    """In place of `criteria`: those of a rubric that comes with Assay."""
    criteria: list[Criterion] = Field([], max_length=50)
    """What people are asked to go by, written as in a rubric. With `sample`, a judge is too."""
    sample: int | None = Field(None, ge=20)
    """People label only so many pairs, drawn at random, and their labels correct a judge."""

    recomputable = False
    pairwise = True

    @model_validator(mode="before")
    @classmethod
    def _written_out(cls, settings: Json) -> Json:
        return with_ready_rubric(settings, calibrated=False)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.sample and not self.criteria:
            raise ValueError("`sample` needs `criteria` for the judge, or `ready` ones")
        if any(criterion.check != "judge" for criterion in self.criteria):
            raise ValueError("each criterion needs a question, since no verifier runs here")
        check_names(self.criteria)
        return self

    @property
    def rubric(self) -> Rubric:
        """The judge's. People correct it, so it needs no calibration."""
        return Rubric(name="rubric", version=self.version, criteria=self.criteria)

    def roles(self) -> set[str]:
        return {JUDGE} if self.sample else set()

    def needs_judge(self, pairs: int) -> bool:
        """Whether there could be more differing pairs than people label."""
        return self.sample is not None and pairs > self.sample

    def what_it_asks(self, pairs: int) -> str:
        """For the plan."""
        if self.needs_judge(pairs):
            return (
                f"The run will wait for people to label at most {self.sample:,} of its {pairs:,} "
                "pairs. If more differ, a judge first rates all that do. The estimate assumes "
                "that every pair will differ. The smallest gain that it can detect is for a label "
                "on each, so with a sample it is larger, the more so the more the judge errs."
            )
        said = (
            f"The run will wait for people to label those of its {count(pairs, 'pair')} whose "
            "replies differ."
        )
        if self.sample:
            return f"{said} That is within `sample`, so no judge is called."
        return f"{said} If most will, `sample` or `stop_early` asks for fewer labels."

    def problem_with(self, expected: str) -> None:
        return None

    def compare(self, answer: str, expected: str) -> Score:
        return Score(None, answer, "")


class Label(BaseModel, frozen=True):
    position: int
    repeat: int
    author: str
    prefers: Preference
    at: str
    carried_from: str = ""
    """The earlier run in which it was given, for the same input and replies."""


def evident_lead(baseline: Score, candidate: Score) -> int | None:
    """The candidate's lead, where that takes no person. A score of 0 marks an unusable reply."""
    if baseline.value == 0 or candidate.value == 0:
        return (baseline.value == 0) - (candidate.value == 0)
    return 0 if baseline.extracted == candidate.extracted else None


def by_place(labels: Iterable[Label]) -> dict[Place, list[Label]]:
    found = defaultdict(list)
    for label in labels:
        found[label.position, label.repeat].append(label)
    return dict(found)


def lead_of(labels: Sequence[Label]) -> float:
    return fmean(LEAD[label.prefers] for label in labels)


def final_lead(evident: int | None, labels: Sequence[Label], draw: Draw | None) -> float:
    """The candidate's lead on one pair. Without a label it is the judge's, not yet corrected."""
    if evident is not None:
        return evident
    return (draw.judged or 0) if draw and not draw.labelled else lead_of(labels)


def sign(lead: float) -> int:
    return (lead > 1e-9) - (lead < -1e-9)


class Assistance(BaseModel, frozen=True):
    """What a judge added to people's labels."""

    pairs: int
    """Those that it was asked to rate."""
    failed: int
    compared: int
    """The pairs with both a rating and a label."""
    agreement: float | None
    """How often it chose as people did on those: the same side, or a tie."""
    labels_saved: int
    """An estimate of how many more labels people alone would need, for the same precision."""

    @classmethod
    def of(cls, draws: Mapping[Place, Draw], given: Mapping[Place, list[Label]]) -> "Assistance":
        both = [(d.judged, lead_of(given[place])) for place, d in draws.items() if d.labelled]
        alike = [judged == sign(lead) for judged, lead in both if judged is not None]
        ratings, leads = [judged or 0 for judged, _ in both], [lead for _, lead in both]
        return cls(
            pairs=len(draws),
            failed=sum(draw.judged is None for draw in draws.values()),
            compared=len(alike),
            agreement=fmean(alike) if alike else None,
            labels_saved=labels_saved(ratings, leads, len(draws)),
        )

    @property
    def summary(self) -> str:
        said = (
            f"The labels are a random sample, and correct a judge that read {self.pairs:,} pairs."
        )
        if self.failed:
            said += f" It could not rate {self.failed:,}."
        if self.agreement is not None:
            said += f" It agreed with people on {self.agreement:.0%} of {self.compared:,}."
        if self.labels_saved:
            said += (
                f" It saved about {count(self.labels_saved, 'label')}: people alone would need "
                "that many more to be as precise."
            )
        else:
            said += " It saved no labels."
        return f"{said} Fixed and broken cases include its choices, and slices leave them out."


class Labelling(BaseModel, frozen=True):
    pairs: int
    people: dict[str, int]
    """How many labels each gave."""
    shared: int
    """The pairs with more than one label."""
    agreement: float | None
    """How often two people made the same choice on one pair."""
    carried: int = 0
    """The pairs whose labels were given in an earlier run."""
    judge: Assistance | None = None

    @classmethod
    def of(cls, choices: Iterable[tuple[object, str, str]]) -> "Labelling":
        """From each label's pair, author and choice."""
        people, made = Counter[str](), defaultdict(list)
        for pair, author, choice in choices:
            people[author] += 1
            made[pair].append(choice)
        shared = [each for each in made.values() if len(each) > 1]
        alike = [fmean(a == b for a, b in combinations(each, 2)) for each in shared]
        agreement = fmean(alike) if alike else None
        named = dict(sorted(people.items()))
        return cls(pairs=len(made), people=named, shared=len(shared), agreement=agreement)

    @property
    def summary(self) -> str:
        if not self.pairs:
            return "No pair needed a person."
        who = first_few([f"{name} ({number:,})" for name, number in sorted(self.people.items())])
        said = f"{count(self.pairs, 'pair')} that differ had blind labels, from {who}."
        if self.carried:
            said += f" {self.carried:,} of them had been labelled in an earlier run."
        if self.agreement is None:
            said += " None had a second opinion."
        else:
            said += f" They agreed {self.agreement:.0%} of the time on {self.shared:,} shared."
        return f"{said} {self.judge.summary}" if self.judge else said


def summarise(labels: Sequence[Label], draws: Mapping[Place, Draw]) -> Labelling:
    given = by_place(labels)
    found = Labelling.of(((x.position, x.repeat), x.author, x.prefers) for x in labels)
    carried = sum(bool(each[0].carried_from) for each in given.values())
    judge = Assistance.of(draws, given) if draws else None
    return found.model_copy(update={"carried": carried, "judge": judge})
