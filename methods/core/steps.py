"""Steps: the outside effects that a run may have, each journalled under an explicit key.

A key is a path such as `epoch/1/case/17/reflector`. It is unique in its run and never comes from
a call counter, because concurrency must not change it. A step that is already recorded answers
from the journal, which is how a run resumes.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from methods.core.canonical import Json
from methods.core.chat import Reply, Request
from methods.core.sandbox import Command, CommandResult

Effect = Callable[[], Awaitable[Json]]


class Steps(Protocol):
    async def ask(self, key: str, role: str, request: Request) -> Reply:
        """Call the model in `role`. Raises OutOfBudget when the call does not fit."""

    async def embed(self, key: str, role: str, texts: Sequence[str]) -> list[list[float]]:
        """One vector for each text, from one call to the model in `role`.

        Raises AssayError when the provider finds a text too long.
        """

    async def execute(self, key: str, command: Command, *, tool_calls: int = 0) -> CommandResult:
        """Run a command in the sandbox. Its time counts towards the budget's minutes."""

    async def record(
        self, key: str, request: Json, effect: Effect, *, kind: str = "note", tool_calls: int = 0
    ) -> Json:
        """Perform any other effect once, and give its recorded result from then on.

        `tool_calls` is what it takes from that limit of the budget.
        """

    async def store(self, data: bytes) -> str:
        """Keep bytes as part of this run's evidence, and give their hash."""

    def load(self, sha256: str) -> bytes:
        """Bytes that this run has stored."""

    @property
    def files(self) -> Mapping[str, bytes]:
        """The files that the protocol's options name, as they were when it was frozen."""


class RetrievalSteps(Steps, Protocol):
    """What Steps also offer a task that chains its calls and keeps an index."""

    def together(
        self, calls: Sequence[tuple[str, str, Request]], *, piped: bool = True
    ) -> AbstractAsyncContextManager["Steps"]:
        """Reserve for all these calls (key, role, request) at once, or raise OutOfBudget.

        Make them one after another, through the Steps that this gives. `piped` leaves room in each
        request for the replies before it.
        """

    def fingerprint(self, role: str) -> str:
        """A hash of the frozen model in this role."""

    def cache(self, name: str) -> Path:
        """A folder that this host's runs share, for what can be derived again. Never evidence."""


async def record_value(
    steps: Steps, key: str, request: Json, value: Json, *, kind: str = "note", tool_calls: int = 0
) -> Json:
    """Record a value that is already at hand. A resumed run gets the one recorded first."""

    async def give() -> Json:
        return value

    return await steps.record(key, request, give, kind=kind, tool_calls=tool_calls)
