"""A call to an application that makes its own model calls through the gateway."""

import socket
from dataclasses import dataclass, field, replace

from django.conf import settings

from labapp.dialects.failures import Failure
from labapp.gateway.session import Session, serving
from labapp.journal.models import Call
from labapp.providers.calls import NO_TOKENS, Bill, Response
from labapp.providers.endpoints import Endpoint
from labapp.providers.exchange import Answered, Exchange
from methods.core.chat import Reply
from methods.core.gateway import Access
from methods.core.roles import GATEWAY
from methods.core.spend import Spend

SUMMED = (
    *("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens"),
    *("reasoning_tokens", "picodollars", "surcharge"),
)


@dataclass(frozen=True, kw_only=True)
class ThroughGateway(Exchange):
    """It costs one call and no tokens itself. Each attempt has a session of its own."""

    behind: Endpoint
    sessions: list[Session] = field(default_factory=list)

    def __post_init__(self) -> None:
        # What it reports is what the gateway has charged already.
        free = replace(self.call, bound=lambda: NO_TOKENS, tokens=lambda _: NO_TOKENS)
        object.__setattr__(self, "call", free)

    @property
    def could_pass_a_limit(self) -> bool:
        return False  # Each of its model calls is reserved by itself.

    async def attempt(self) -> Answered | Failure:
        async with self.journal.stop_signal.unbroken():
            return await super().attempt()

    async def send(self, attempt: int) -> Response:
        journal, key = self.journal, f"{self.key}/try/{attempt}"
        self.sessions.append(session := Session(journal, self.behind, key, Access(GATEWAY)))
        try:
            with self._listen() as listener, journal.meter.as_spent(Spend(calls=1)):
                host, port = settings.GATEWAY_HOST, listener.getsockname()[1]
                url = f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"
                way = {"base_url": url, "api_key": session.token, "model": session.model}
                call = replace(self.call, as_sent=lambda: {**self.call.sent, GATEWAY: way})
                async with serving(session, listener):
                    response = await self.endpoint.client.send(call, self.seconds_left)
            session.conclude()
        except Exception:
            await journal.writer.commit(self.row(attempt, Bill(Call.State.MEASURED)))
            raise
        return response

    def with_cost(self, reply: Reply, bill: Bill, milliseconds: int) -> Reply:
        session = self.sessions[-1]
        cost = {name: sum(getattr(each, name) for each in session.replies) for name in SUMMED}
        own = max(0, milliseconds - round(session.seconds_held_up() * 1000))
        traffic = session.conclude()
        return reply.model_copy(update={**cost, "milliseconds": own, "traffic": traffic})

    def _listen(self) -> socket.socket:
        host = settings.GATEWAY_HOST
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, 0), family=family)
        except OSError as error:
            raise self.journal.stop_signal.pause(
                f"The gateway cannot listen at {host}: {error.strerror}. ASSAY_GATEWAY_HOST must "
                "be an address of the host where the run executes."
            ) from None
