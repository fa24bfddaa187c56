"""A sandboxed program's way to a model: the gateway, served on the sandbox's own loopback."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import count

from labapp.gateway.session import Session, serving
from labapp.journal.journal import Journal
from labapp.providers.endpoints import Endpoint
from methods.core.gateway import Access
from methods.core.sandbox import CommandResult
from methods.core.spend import Spend
from methods.core.wording import one_line, shorten


@dataclass(frozen=True)
class SandboxGateway:
    journal: Journal
    session: Session

    @classmethod
    async def open(
        cls, journal: Journal, endpoint: Endpoint, key: str, access: Access
    ) -> "SandboxGateway":
        """Each attempt has its own keys, since the calls of one that was cut off stay on record."""
        attempts = (f"{key}/try/{number}" for number in count(1))
        own = next(each for each in attempts if each not in journal.history.steps)
        await journal.writer.commit(journal.step(own, "try", None, None))
        return cls(journal, Session(journal, endpoint, own, access))

    @asynccontextmanager
    async def serve(self, listener: socket.socket) -> AsyncIterator[dict[str, str]]:
        url, token = f"http://127.0.0.1:{listener.getsockname()[1]}", self.session.token
        async with serving(self.session, listener):
            yield {
                "OPENAI_BASE_URL": f"{url}/v1",
                "OPENAI_API_KEY": token,
                "ANTHROPIC_BASE_URL": url,
                "ANTHROPIC_API_KEY": token,
                "ASSAY_MODEL": self.session.model,
            }

    def check(self) -> None:
        self.session.check()

    def seconds_held_up(self) -> float:
        return self.session.seconds_held_up()

    def conclude(self, result: CommandResult) -> tuple[CommandResult, Spend]:
        """The result with its traffic, and what that cost. The result's time holds the model's."""
        traffic = self.session.conclude()
        if not traffic.calls and not result.succeeded:
            # The model has read nothing, so a score of 0 would say nothing of the bundle.
            why = ", ".join(result.limits_hit) or f"exit code {result.exit_code}"
            said = shorten(one_line(result.stderr or result.stdout), 500)
            raise self.journal.stop_signal.pause(
                f"The agent failed before it had called its model ({why}). {said}".strip()
            )
        own = max(0, result.milliseconds - round(1000 * self.seconds_held_up()))
        spent = replace(self.session.spend, tool_calls=traffic.tool_calls, milliseconds=0)
        return result.model_copy(update={"traffic": traffic, "milliseconds": own}), spent
