"""The Lab: a method's only door to the world. It has no path to held-out cases or keys."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.capability import Capability
from methods.core.cases import Case
from methods.core.steps import Steps
from methods.framework.harness import Outcome
from methods.framework.heats import Heat
from methods.ledger.ledger import Ledger
from methods.stats.verdict import Decision

if TYPE_CHECKING:
    from methods.framework.method import Method


@dataclass(frozen=True)
class Validation:
    """How a bundle did on the validation cases. Prompts may be given the mean, and no more."""

    bundle: Bundle
    mean: float
    scores: Mapping[str, float]
    """By group, under opaque ids that are the same for every bundle. Unknown counts as 0."""


class Lab(Steps, Protocol):
    @property
    def question(self) -> str: ...

    @property
    def seed(self) -> int: ...

    @property
    def train(self) -> Sequence[Case]: ...

    @property
    def draft(self) -> Bundle | None:
        """The candidate that the user wrote, if the protocol has one."""

    @property
    def protected(self) -> Sequence[str]:
        """Text that every candidate must keep."""

    @property
    def decision(self) -> Decision: ...

    @property
    def ledger(self) -> Ledger: ...

    @property
    def best(self) -> Bundle:
        """The bundle with the best validation score so far; the earliest wins a tie."""

    def problems(self, bundle: Bundle) -> list[str]:
        """Why the candidate checks refuse this bundle. Evaluating it would raise."""

    async def practise(self, key: str, bundle: Bundle, cases: Sequence[Case]) -> list[Outcome]:
        """Run a bundle on training cases."""

    async def validate(
        self, key: str, bundle: Bundle, *, parent: Bundle | None = None, note: str = ""
    ) -> Validation:
        """Score a bundle on the validation cases, and list it among the run's candidates.

        A bundle that was validated before is not paid for again.
        """

    def heats(
        self, methods: Sequence["Method"], baseline: Bundle
    ) -> AsyncIterator[tuple[Heat, Bundle]]:
        """Let each method search in turn, on an equal share of what is left. A failure ends only
        its own heat.
        """

    @property
    def capabilities(self) -> Mapping[str, Capability]:
        """Those that the protocol has pinned. A command mounts one as `capabilities/<name>`."""

    def capability_skill(self, name: str) -> Mapping[str, bytes]: ...

    async def search_literature(self, key: str, query: str, page: int = 1) -> Json:
        """The `works` found, and each of the `services` with its `matches` or its `outage`."""

    def full_key(self, key: str) -> str:
        """A step's key as the run's journal has it."""

    def report(self, name: str, value: Json) -> None:
        """Show a figure under the run's `metrics`."""

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        """Say what the search is doing, for people who watch it."""

    def conclude(self, sentence: str) -> None:
        """Give the closing sentence of a run that has no candidate to confirm."""
