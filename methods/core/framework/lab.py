"""The Lab: all that a method may use. It gives no access to held-out cases or to keys."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from statistics import fmean
from typing import Protocol

from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case, group_sizes
from methods.core.framework.harness import TRAJECTORY, Outcome
from methods.core.ledger.ledger import Ledger
from methods.core.sandbox import Capability
from methods.core.spend import Budget, Spend
from methods.core.stats.decision import Decision
from methods.core.steps import Steps
from methods.core.trajectory import FOR_OPTIMISERS, Trajectory


@dataclass(frozen=True)
class Validation:
    """How a bundle did on the validation cases. Prompts may be given the mean, and no more."""

    bundle: Bundle
    mean: float
    scores: Mapping[str, float]
    """By group, under opaque ids that are the same for every bundle. Unknown counts as 0."""
    sizes: Sequence[float] = ()
    """How much each of those groups counts in the mean."""
    cost: Spend = Spend()  # noqa: RUF009
    """Of all those trials, without their judges."""
    dropped_after: int = 0
    """If it fell behind the best so far: the cases that it was given. The rest are estimated."""

    @classmethod
    def of(
        cls,
        bundle: Bundle,
        cases: Sequence[Case],
        outcomes: Sequence[Outcome],
        by_cases: bool = True,
    ) -> "Validation":
        groups: dict[str, list[tuple[float, float]]] = {}
        for case, outcome in zip(cases, outcomes, strict=True):
            groups.setdefault(case.group, []).append((outcome.score or 0, case.weight))
        means = [fmean(*zip(*members, strict=True)) for members in groups.values()]
        scores = {f"group-{n}": mean for n, mean in enumerate(means)}
        return cls(bundle, fmean(means, sizes := group_sizes(cases, by_cases)), scores, sizes)


OnScore = Callable[[Validation], Awaitable[None]]


@dataclass
class Validations:
    baseline: Bundle
    started: dict[str, tuple[Bundle, asyncio.Task[Validation]]] = field(default_factory=dict)
    done: dict[str, Validation] = field(default_factory=dict)
    positions: "count[int]" = field(default_factory=count)
    to_finish: dict[str, Callable[[], Coroutine[None, None, Validation]]] = field(
        default_factory=dict
    )
    """For each that was dropped: what scores it on the other cases."""

    def best(self, among: Iterable[str]) -> Bundle:
        """The earliest wins a tie, so give them in an order that concurrency does not change."""
        done = [self.done[sha] for sha in among if sha in self.done]
        return max(done, key=lambda each: each.mean).bundle if done else self.baseline

    def contenders(self) -> list[Bundle]:
        """Those that could end up in the confirmation, as things stand."""
        pending = [bundle for sha, (bundle, _) in self.started.items() if sha not in self.done]
        return [self.best(self.started), *pending]

    def forget_unfinished(self) -> None:
        self.started = {sha: each for sha, each in self.started.items() if sha in self.done}


class Lab(Steps, Protocol):
    question: str
    seed: int
    train: Sequence[Case]
    choices: Sequence[str]
    """Every answer that there can be, if the scorer lists them. The training cases may lack one."""
    wants_answer_alone: bool
    """Whether the scorer does. If not, the application may need more in a reply than is scored."""
    draft: Bundle | None
    """The candidate that the user wrote, if the protocol has one."""
    protected: Sequence[str]
    """Text that every candidate must keep."""
    skill_folders: Sequence[str]
    """Where a candidate may add files. Only an agent that opens files by itself would read one."""
    decision: Decision
    ledger: Ledger

    @property
    def best(self) -> Bundle:
        """The bundle with the best validation score so far; the earliest wins a tie."""

    def shown_answer(self, expected: str) -> str:
        """The text of a right reply. An expected value may be a list of several."""

    def problems(self, bundle: Bundle) -> list[str]:
        """Why the candidate checks refuse this bundle. Evaluating it would raise."""

    async def practise(self, key: str, bundle: Bundle, cases: Sequence[Case]) -> list[Outcome]:
        """Run a bundle on training cases."""

    async def validate(
        self,
        key: str,
        bundle: Bundle,
        *,
        parent: Bundle | None = None,
        note: str = "",
        whole: bool = False,
    ) -> Validation:
        """Score a bundle on the validation cases, and list it among the run's candidates.

        One that falls clearly behind the best so far is dropped, unless you ask for `whole` scores.
        No trial is paid for twice.
        """

    async def offer(
        self,
        key: str,
        bundle: Bundle,
        *,
        parent: Bundle,
        note: str,
        on_score: OnScore | None = None,
    ) -> None:
        """Hand in work in progress. If the budget ends the search, the last of it is validated,
        and given to its `on_score`.

        Raises OutOfBudget when validating and confirming this bundle would no longer fit.
        """

    def full_key(self, key: str) -> str:
        """A step's key as the run's journal has it."""

    def report(self, name: str, value: Json) -> None:
        """Show a figure under the run's `metrics`."""

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        """Say what the search is doing, for people who watch it."""

    def conclude(self, sentence: str) -> None:
        """Give the closing sentence of a run that has no candidate to confirm."""


class ResearchLab(Lab, Protocol):
    """What the Lab also offers a method that runs programs and reads papers."""

    budget: Budget
    """The protocol's, whatever has been spent."""
    capabilities: Mapping[str, Capability]
    """Those that the protocol has pinned. A command mounts one as `capabilities/<name>`."""

    def capability_skill(self, name: str) -> Mapping[str, bytes]: ...

    async def search_literature(self, key: str, query: str, page: int = 1) -> Json:
        """The `works` found, and each of the `services` with its `matches` or its `outage`."""


def work_of(outcome: Outcome, size: int = FOR_OPTIMISERS) -> dict[str, str]:
    """What an optimiser reads of a training trial: its `answer`, its `transcript`, or both."""
    done = Trajectory.model_validate(outcome.details.get(TRAJECTORY, {}))
    shown = {} if done.is_the_answer else {"answer": outcome.answer}
    return shown | ({"transcript": done.excerpt(size)} if done.calls or not shown else {})


def correction(lab: Lab, case: Case, outcome: Outcome) -> str:
    """The right answer to a training case that was missed, if it has one.

    Given only a sentence that names both answers, a small optimiser mistakes which was right.
    """
    return lab.shown_answer(case.expected) if case.expected and outcome.score != 1 else ""
