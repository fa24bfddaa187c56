"""One call to one model, attempt by attempt: reserve, perform, record."""

import itertools
import logging
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial

from django.conf import settings

from labapp.journal.endpoints import Endpoint
from labapp.journal.journal import Journal
from labapp.journal.meter import SharedReservation
from labapp.journal.models import Call
from labapp.journal.provider import Response
from labapp.journal.turns import Link, chain
from methods.core.canonical import Json
from methods.core.chat import Reply
from methods.core.spend import Spend
from methods.core.wording import count
from methods.dialects.application import read_usage
from methods.dialects.completion import Tokens, read_tokens
from methods.dialects.spec import ModelSpec, call_spend
from methods.dialects.wire import prompt_bound

logger = logging.getLogger(__name__)

LONGEST_BACKOFF_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 600

Answered = tuple[Reply, Awaitable[None]]
"""A reply, and the commit of its step."""


class Refused(Exception):
    """The provider will not take this call."""


class KeepsFailing(Refused):
    """The provider has had all its retries."""


@dataclass(frozen=True)
class CallKind:
    """One kind of call."""

    path: str
    wanted: str
    read_tokens: Callable[[Json], Tokens | None]


CHAT = CallKind("/chat/completions", "completion", read_tokens)
EMBEDDINGS = CallKind("/embeddings", "vector for each text", partial(read_tokens, generates=False))
APPLICATION = CallKind("", 'JSON object with a text as its "answer"', read_usage)


@dataclass(frozen=True)
class Exchange:
    journal: Journal
    key: str
    role: str
    endpoint: Endpoint
    body: Mapping[str, Json]
    read: Callable[[Json], Awaitable[Reply | None]]
    hold: SharedReservation | None = None
    """Given with the endpoint's slot already taken."""

    @cached_property
    def links(self) -> list[Link]:
        return chain(self.body)

    @property
    def request(self) -> Json:
        """As its step records it."""
        return {"role": self.role, "turns": self.links[-1][0], "seed": self.body.get("seed")}

    @property
    def kind(self) -> CallKind:
        if self.endpoint.spec.application:
            return APPLICATION
        return CHAT if "messages" in self.body else EMBEDDINGS

    @cached_property
    def bound(self) -> Tokens:
        cap = 0 if self.kind is EMBEDDINGS else self.endpoint.spec.generation.max_output_tokens
        most = self.endpoint.most_used
        return Tokens(max(prompt_bound(self.body), most.input), max(cap, most.output))

    async def perform(self) -> Reply:
        # The slot is held through the waits, so that a struggling provider gets fewer requests.
        async with nullcontext() if self.hold else self.endpoint.gate.slot():
            reply, recorded = await self._until_answered()
        # The slot's next call is sent only after its own commit, which this one precedes or shares.
        await recorded
        return reply

    async def _until_answered(self) -> Answered:
        stop_signal, name = self.journal.stop_signal, self.endpoint.spec.name
        for failures in itertools.count(1):
            response = await self._attempt()
            if not isinstance(response, Response):
                return response
            if not response.retry:
                raise Refused(f"{name} refused the call with {response.error}")
            wait = response.retry_after
            if failures > self.endpoint.live.retries:
                tries = count(failures, "time")
                raise KeepsFailing(f"{name} failed {tries} in a row, last with {response.error}")
            if wait is None:
                backoff = settings.FIRST_RETRY_SECONDS * 2 ** (failures - 1)
                wait = min(LONGEST_BACKOFF_SECONDS, backoff) * random.uniform(0.5, 1)
            elif wait > LONGEST_RETRY_AFTER_SECONDS:
                raise KeepsFailing(f"{name} asks for a wait of {wait:.0f} s: {response.error}")
            logger.info("%s failed with %s; next try in %.1f s", name, response.error, wait)
            if response.crowded:
                await self.endpoint.gate.close_for(wait)
            await stop_signal.sleep(min(wait, self.journal.meter.seconds_left()))
        raise AssertionError("unreachable")

    async def _attempt(self) -> Answered | Response:
        journal, endpoint, bound = self.journal, self.endpoint, self.bound
        worst = call_spend(endpoint.spec, bound.input, bound.output)
        number = journal.history.attempts.get(self.key, 0) + 1

        def call(state: Call.State, tokens: Tokens, error: str = "") -> Call:
            return Call(
                run_id=journal.run_id,
                key=self.key,
                attempt=number,
                role=self.role,
                state=state,
                input_tokens=tokens.input,
                output_tokens=tokens.output,
                picodollars=endpoint.spec.picodollars(tokens.input, tokens.output),
                error=error,
            )

        journal.stop_signal.check()
        await (self.hold.draw if self.hold else journal.meter.reserve)(worst)
        cost, reply = Spend(), None
        try:
            month = await endpoint.gate.admit(worst.picodollars)
            cost = worst
            turns = journal.new_turns(self.links)
            await journal.writer.commit(*turns, call(Call.State.RESERVED, bound))
            seconds = max(0, min(endpoint.live.timeout, journal.meter.seconds_left()))
            started = time.monotonic()
            response = await endpoint.provider.send(self.kind.path, self.body, seconds)
            milliseconds = round((time.monotonic() - started) * 1000)

            state, tokens = _charge(response, bound, self.kind)
            cost = call_spend(endpoint.spec, tokens.input, tokens.output)
            endpoint.gate.settle(month, worst.picodollars, cost.picodollars)
            reply, response = await self._read(response)
            settled = call(state, tokens, response.error)
            if self.kind is APPLICATION:
                endpoint.expect_up_to(tokens)
            elif cost.tokens > worst.tokens or cost.picodollars > worst.picodollars:
                journal.stop_signal.pause(_overrun(endpoint.spec, tokens, bound))
            if not reply:
                journal.history.attempts[self.key] = number
                await journal.writer.commit(settled)
                return response
            reply = reply.model_copy(
                update={
                    "input_tokens": tokens.input,
                    "output_tokens": tokens.output,
                    "picodollars": cost.picodollars,
                    "milliseconds": milliseconds,
                }
            )
            result = reply.model_dump(mode="json", exclude_defaults=True)
            step = journal.step(self.key, "call", self.request, result)
            return reply, journal.writer.commit(settled, step)
        finally:
            journal.meter.settle(worst, cost, useful=reply is not None)

    async def _read(self, response: Response) -> tuple[Reply | None, Response]:
        endpoint = self.endpoint
        if response.error:
            return Reply(flaw=response.flaw) if response.flaw else None, response
        reply = await self.read(response.document)
        if reply is None:
            said = endpoint.provider.quote(str(response.document))
            return None, Response(
                error=f"a reply that is no {self.kind.wanted}: {said}", retry=True
            )
        endpoint.pinned_name = endpoint.pinned_name or reply.model
        if reply.model and reply.model != endpoint.pinned_name:
            change = (
                f"answered as {reply.model!r}, and this run is pinned to {endpoint.pinned_name!r}"
            )
            fix = "Bring that version back and resume, or start a new run."
            self.journal.stop_signal.pause(f"{endpoint.spec.name} {change}. {fix}")
            return None, Response(error=change)
        return reply, response


def _charge(response: Response, bound: Tokens, kind: CallKind) -> tuple[Call.State, Tokens]:
    if response.rejected:
        return Call.State.REJECTED, Tokens(0, 0)
    tokens = kind.read_tokens(response.document)
    return (Call.State.MEASURED, tokens) if tokens else (Call.State.UNKNOWN, bound)


def _overrun(model: ModelSpec, used: Tokens, bound: Tokens) -> str:
    return (
        f"{model.name} reported {used.input:,} input and {used.output:,} output tokens, above the "
        f"{bound.input:,} and {bound.output:,} reserved. It may ignore "
        f"{model.generation.output_cap_parameter}: see `assay model check {model.name}`."
    )
