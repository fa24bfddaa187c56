"""Model calls by role: replayed when recorded, and handed to the fallback when a model fails."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

from labapp.journal.endpoints import Endpoint
from labapp.journal.exchange import Exchange
from labapp.journal.gateway.application import ThroughGateway
from labapp.journal.journal import Journal
from labapp.journal.meter import SharedReservation
from labapp.journal.outgoing import chat_call, embeddings_call
from labapp.journal.retrying import KeepsFailing, Refused
from methods.core.canonical import derive_seed, digest
from methods.core.chat import Reply, Request
from methods.core.errors import AssayError
from methods.core.gateway import GATEWAY
from methods.core.spend import Spend
from methods.core.steps import FALLBACK
from methods.core.targets import is_target
from methods.dialects.embeddings import unpack_vectors
from methods.dialects.tokens import Tokens

BYTES_PER_REPLY_TOKEN = 6
"""Room for a reply inside a later prompt, whose bound counts bytes."""


def _measures(role: str) -> bool:
    """The target is what is measured, and judges are what measures, so no run can do without."""
    return is_target(role) or role == "advisor" or "judge" in role


class Caller:
    def __init__(self, journal: Journal, endpoints: Mapping[str, Endpoint], seed: int) -> None:
        self.cut_off_replies: list[str] = []
        """What roles other than the target left unfinished, so that no candidate adopts it."""
        self.journal = journal
        self.endpoints = endpoints
        self._seed = seed
        self._pauses = True
        self._switched = {r for r in endpoints if f"{FALLBACK}/{r}" in journal.history.steps}

    async def ask(
        self, key: str, role: str, request: Request, hold: SharedReservation | None = None
    ) -> Reply:
        journal, exchange = self.journal, self._chat(key, role, request, hold)
        recorded = journal.history.steps.get(key)
        if role in self._switched and not (recorded and recorded[0] == digest(exchange.request)):
            exchange = self._chat(key, FALLBACK, request, hold)
        if journal.begin(key, exchange.request):
            reply = Reply.model_validate(journal.replay(key))
        else:
            try:
                reply = await exchange.perform()
            except Refused as failure:
                await self._switch(exchange.role, failure)
                reply = await self._or_give_up(self._chat(key, FALLBACK, request, hold))
        if reply.flaw == "cut_off" and not is_target(role):
            self.cut_off_replies.append(reply.text)
        return reply

    async def embed(
        self, key: str, role: str, texts: Sequence[str]
    ) -> tuple[Reply, list[list[float]]]:
        journal, endpoint = self.journal, self.endpoints[role]
        outgoing = embeddings_call(endpoint.spec, texts, journal.store)
        exchange = Exchange(journal, key, role, endpoint, outgoing)
        if journal.begin(key, exchange.request):
            reply = Reply.model_validate(journal.replay(key))
        else:
            reply = await self._or_give_up(exchange)
        if reply.flaw:
            why = reply.flaw.replace("_", " ")
            raise AssayError(f"{endpoint.spec.name} would not embed these texts: {why}.")
        return reply, unpack_vectors(journal.load(reply.vectors), len(texts))

    @asynccontextmanager
    async def hold(
        self, calls: Sequence[tuple[str, str, Request]], piped: bool
    ) -> AsyncIterator[SharedReservation]:
        worst, replies, endpoints = Spend(), 0, {}
        for key, role, request in calls:
            exchange = self._chat(key, role, request, None)
            spec, expected = exchange.endpoint.spec, exchange.endpoint.expectation
            bound = expected.worst(exchange.bound).tokens
            if key not in self.journal.history.steps:
                worst += expected.worst(Tokens(bound.input + replies, bound.output)).spend
                endpoints[spec.name] = exchange.endpoint
            replies += bound.output * BYTES_PER_REPLY_TOKEN * piped
        async with AsyncExitStack() as stack:
            # Slots before the meter, as for a single call, so that neither waits for the other.
            for name in sorted(endpoints):
                await stack.enter_async_context(endpoints[name].gate.slot())
            if endpoints:
                await self.journal.meter.reserve(worst)
            hold = SharedReservation(self.journal.meter, worst)
            stack.callback(hold.release)
            yield hold

    def _chat(
        self, key: str, role: str, request: Request, hold: SharedReservation | None
    ) -> Exchange:
        endpoint = self.endpoints[role]
        outgoing = chat_call(endpoint.spec, endpoint.live, request, derive_seed(self._seed, key))
        if endpoint.spec.application and (behind := self.endpoints.get(GATEWAY)):
            return ThroughGateway(self.journal, key, role, endpoint, outgoing, hold, behind=behind)
        return Exchange(self.journal, key, role, endpoint, outgoing, hold)

    @contextmanager
    def without_pausing(self) -> Iterator[None]:
        """Meanwhile, a failing model that only the method needs is the method's failure."""
        self._pauses = False
        try:
            yield
        finally:
            self._pauses = True

    async def _or_give_up(self, exchange: Exchange) -> Reply:
        try:
            return await exchange.perform()
        except Refused as failure:
            raise self._give_up(exchange.role, str(failure)) from None

    def _give_up(self, role: str, why: str) -> Exception:
        if self._pauses or _measures(role):
            return self.journal.stop_signal.pause(why)
        return AssayError(why)

    async def _switch(self, role: str, failure: Refused) -> None:
        """Give a role to the fallback for the rest of the run, or give up where that may not be."""
        journal, fallback, why = self.journal, self.endpoints.get(FALLBACK), str(failure)
        may_switch = isinstance(failure, KeepsFailing) and not _measures(role)
        if not may_switch or not fallback or fallback is self.endpoints[role]:
            raise self._give_up(role, why) from None
        if role not in self._switched:
            self._switched.add(role)
            switch = {"from": self.endpoints[role].spec.name, "to": fallback.spec.name, "why": why}
            await journal.writer.commit(journal.step(f"{FALLBACK}/{role}", "switch", role, switch))
