"""A run's Steps, and a view of them that adds up what one trial costs."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from django.conf import settings

from labapp.base.database import closing_connection, retry_on_db_outage
from labapp.engine.executor import Executor
from labapp.engine.trials import JUDGING
from labapp.journal.caller import Caller
from labapp.journal.meter import SharedReservation
from methods.core.canonical import Json
from methods.core.chat import Reply, Request
from methods.core.sandbox import Command, CommandResult
from methods.core.spend import Spend
from methods.core.targets import TARGET, target_role

Result = TypeVar("Result")


class RunSteps:
    prefix = ""
    """Put in front of every key."""
    model = ""
    """The one that answers as the target, if it is not the protocol's own."""

    def __init__(self, caller: Caller, executor: Executor, files: Mapping[str, bytes]) -> None:
        self.total = Spend()
        """Of the steps taken through this object, replayed or not, without failed attempts."""
        self.judging = Spend()
        """The part of that which went to judges."""
        self.journal, self.caller, self.executor = caller.journal, caller, executor
        self.files = files
        self._hold: SharedReservation | None = None

    def with_own_total(self, model: str | None = None) -> "RunSteps":
        """The same steps, with a total of their own, and perhaps another model as the target."""
        steps = RunSteps(self.caller, self.executor, self.files)
        steps.model = self.model if model is None else model
        return steps

    async def ask(self, key: str, role: str, request: Request) -> Reply:
        reply = await self.caller.ask(self.prefix + key, self.full_role(role), request, self._hold)
        self.total += reply.spend
        if role in JUDGING:
            self.judging += reply.spend
        return reply

    @asynccontextmanager
    async def together(
        self, calls: Sequence[tuple[str, str, Request]], *, piped: bool = True
    ) -> AsyncIterator["RunSteps"]:
        whole = [(self.prefix + key, self.full_role(role), request) for key, role, request in calls]
        async with self.caller.hold(whole, piped) as hold:
            held = self.with_own_total()
            held.prefix, held._hold = self.prefix, hold
            try:
                yield held
            finally:
                self.total += held.total

    async def embed(self, key: str, role: str, texts: Sequence[str]) -> list[list[float]]:
        if not texts:
            return []
        reply, vectors = await self.caller.embed(self.prefix + key, role, texts)
        self.total += reply.spend
        return vectors

    async def execute(self, key: str, command: Command, *, tool_calls: int = 0) -> CommandResult:
        result, calls = await self.executor.execute(
            self.with_own_total(), self.prefix + key, command, tool_calls
        )
        self.total += calls + Spend(tool_calls=tool_calls, milliseconds=result.milliseconds)
        return result

    async def record(
        self,
        key: str,
        request: Json,
        effect: Callable[[], Awaitable[Json]],
        *,
        kind: str = "note",
        tool_calls: int = 0,
    ) -> Json:
        self.total += Spend(tool_calls=tool_calls)
        return await self.journal.record(
            self.prefix + key, request, effect, kind=kind, tool_calls=tool_calls
        )

    async def read(self, query: Callable[[], Result]) -> Result:
        """Run slow code on what is recorded, leaving the writer's thread free for the lease."""
        await self.journal.writer.commit()
        return await asyncio.to_thread(closing_connection()(retry_on_db_outage), query)

    async def store(self, data: bytes) -> str:
        return await self.journal.store(data)

    def load(self, sha256: str) -> bytes:
        return self.journal.load(sha256)

    def fingerprint(self, role: str) -> str:
        return self.caller.endpoints[self.full_role(role)].spec.fingerprint

    def cache(self, name: str) -> Path:
        folder: Path = settings.HOME / "cache" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def full_role(self, role: str) -> str:
        return target_role(self.model) if role == TARGET else role
