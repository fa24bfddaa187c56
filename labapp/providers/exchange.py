"""One call to one model, attempt by attempt: reserve, perform, record."""

import logging
import time
from collections.abc import Awaitable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property

from labapp.base.redacting import redact
from labapp.dialects.failures import Failure, exceeded_limit
from labapp.dialects.rejected_settings import Adaptation, adaptation
from labapp.dialects.spec import Tokens
from labapp.journal.journal import Journal, Link, chain
from labapp.journal.meter import SharedReservation
from labapp.journal.models import Call
from labapp.journal.reuse import reuse_key
from labapp.limits.caps import why_uncounted
from labapp.providers import advice
from labapp.providers.adapting import SettingRejected, can_adapt
from labapp.providers.calls import Bill, Outgoing, Response
from labapp.providers.endpoints import Endpoint
from labapp.providers.holdups import Holdup, in_seconds
from labapp.providers.retries import (
    RETRIED,
    RETRIED_ONCE,
    CallRefused,
    KeepsFailing,
    RequestRefused,
    Retries,
)
from methods.core.canonical import Json
from methods.core.chat import Reply
from methods.core.errors import OutOfBudget
from methods.core.spend import Spend
from methods.core.wording import count

logger = logging.getLogger(__name__)

Answered = tuple[Reply, Awaitable[None]]
"""A reply, and the commit of its step."""


@dataclass(frozen=True)
class Exchange:
    journal: Journal
    key: str
    role: str
    endpoint: Endpoint
    call: Outgoing
    hold: SharedReservation | None = None
    """Given with the endpoint's slot already taken."""
    responses: list[Response] = field(default_factory=list)
    """Of each attempt so far."""
    run_seed: int | None = None
    """Given where later runs with that seed may reuse the reply."""

    @cached_property
    def links(self) -> list[Link]:
        return chain(self.call.body, self.call.dialect.turns if self.call.dialect else "messages")

    @property
    def request(self) -> Json:
        """As its step records it."""
        dialect = self.call.dialect
        named = {"api": dialect.api} if dialect and dialect.api != "chat" else {}
        seed = self.call.body.get("seed")
        return {"role": self.role, "turns": self.links[-1][0], "seed": seed, **named}

    @cached_property
    def reuse_key(self) -> int | None:
        if self.run_seed is None:
            return None
        return reuse_key(self.endpoint.spec, self.endpoint.live, self.request, self.run_seed)

    @cached_property
    def bound(self) -> Tokens:
        return self.call.bound()

    @property
    def could_pass_a_limit(self) -> bool:
        """Whether a bill above its reservation could pass a budget or a cap."""
        endpoint, limits = self.endpoint, self.journal.meter.limits.amounts
        return bool(endpoint.limiter.caps or limits.keys() & endpoint.unbounded_limits)

    @property
    def seconds_left(self) -> float:
        return max(0, self.journal.meter.seconds_left())

    async def send(self, attempt: int) -> Response:
        return await self.endpoint.client.send(self.call, self.seconds_left)

    async def perform(self) -> Reply:
        reply, recorded = await self.answer()
        # The slot's next call is sent only after its own commit, which this one precedes or shares.
        await recorded
        return reply

    async def answer(self) -> Answered:
        queue, gave_up = self.endpoint.queues[self.role], None
        # The slot is held through the waits, so that a struggling provider gets fewer requests.
        async with nullcontext() if self.hold else self.endpoint.limiter.slot():
            retries = Retries(self.endpoint.live.retries)
            try:
                await queue.wait_for_first()
                return await self._until_answered(retries)
            except KeepsFailing as failure:
                gave_up = failure
                raise
            finally:
                queue.leave(retries, gave_up)

    async def _until_answered(self, retries: Retries) -> Answered:
        journal = self.journal
        queue = self.endpoint.queues[self.role]
        name = self.endpoint.live.name
        replies = queue.replies
        while True:
            if not self.hold:  # The leader may be waiting for the room that a hold takes up.
                await queue.wait_for_leader(retries)
            if not isinstance(failure := await self.attempt(), Failure):
                queue.answered()
                return failure
            if failure.kind not in (*RETRIED, *RETRIED_ONCE):
                refusal = RequestRefused if failure.kind == "rejected" else CallRefused
                raise refusal(self._explain(failure))
            if replies != queue.replies:  # Others get through, so the limit will let this in too.
                replies, retries.kinds["rate_limit"] = queue.replies, 0
            if (wait := retries.wait_after(failure)) is None:
                raise KeepsFailing(self._explain(failure, retries.kinds.total()))
            note = redact(f"{name} {advice.cause(failure)}")
            logger.info("%s; next attempt in %.1f s", note, wait)
            is_limited, until = failure.kind == "rate_limit", in_seconds(wait)
            holdup = Holdup(on="rate_limit" if is_limited else "provider", why=note, until=until)
            queue.failed(retries, holdup)
            if is_limited:
                await self.endpoint.limiter.close_for(wait)
            await journal.stop_signal.sleep(min(wait, journal.meter.seconds_left()))

    async def _reserve(self) -> Bill:
        journal, endpoint = self.journal, self.endpoint
        if why := why_uncounted(endpoint.live, endpoint.spec, endpoint.limiter.caps):
            raise journal.stop_signal.pause(why)  # The cap was set while the run went on.
        while True:
            if is_cautious := self.could_pass_a_limit:
                await endpoint.wait_for_room()
            journal.stop_signal.check()
            worst = endpoint.worst_case(self.bound)
            await (self.hold.draw if self.hold else journal.meter.reserve)(worst.spend)
            # While it waited for the meter, another call may have left, or brought a higher bill.
            if (endpoint.has_room or not is_cautious) and worst == endpoint.worst_case(self.bound):
                return worst
            journal.meter.settle(worst.spend, Spend())

    async def attempt(self) -> Answered | Failure:
        journal, endpoint = self.journal, self.endpoint
        number = journal.history.attempts.get(self.key, 0) + 1
        worst = await self._reserve()
        endpoint.begin_call()
        cost, useful, replied = Spend(), False, False
        try:
            month = await endpoint.limiter.admit(worst.picodollars)
            cost = worst.spend
            await journal.writer.commit(*journal.new_turns(self.links), self.row(number, worst))
            await endpoint.limiter.keep_apart()
            started = time.monotonic()
            self.responses.append(response := await self.send(number))
            milliseconds = round((time.monotonic() - started) * 1000)

            document = response.document
            outcome = response.failure or self._pinned(await self.call.read(document))
            failure = outcome if isinstance(outcome, Failure) else None
            bill = endpoint.bill(self.call, worst, document, failure)
            if failure and bill.state == Call.State.REJECTED and self._stops_to_adapt(failure):
                bill = Bill(Call.State.ADAPTED)
            cost = bill.spend
            endpoint.limiter.settle(month, worst.picodollars, cost.picodollars)
            endpoint.learn(bill)
            if why := endpoint.overrun(bill, worst):
                journal.stop_signal.pause(why)
            settled = self.row(number, bill, str(failure or ""))
            if isinstance(outcome, Failure):
                if not outcome.flaw or bill.state == Call.State.ADAPTED:
                    journal.history.attempts[self.key] = number
                    await journal.writer.commit(settled)
                    if bill.state == Call.State.ADAPTED:
                        journal.stop_signal.check()
                    return outcome
                outcome = Reply(flaw=outcome.flaw, over_limit=bool(exceeded_limit(outcome.words)))
            if outcome.flaw == "cut_off" and self.call.has_default_cap:
                outcome = outcome.model_copy(update={"at_default_cap": True})
            reply = self.with_cost(outcome, bill, milliseconds)
            result = reply.model_dump(mode="json", exclude_defaults=True)
            journal.history.roles_with_a_reply.add(self.role)
            step = journal.step(self.key, "call", self.request, result)
            step.reuse_key = None if reply.flaw else self.reuse_key
            useful = True
            replied = bill.state != Call.State.REJECTED
            return reply, journal.writer.commit(settled, step)
        except OutOfBudget:
            useful = True  # Nothing failed: an application's own calls met the limit.
            raise
        finally:
            journal.meter.settle(worst.spend, cost, useful)
            endpoint.end_call(replied)

    def row(self, attempt: int, bill: Bill, error: str = "") -> Call:
        used, spec = bill.tokens, self.endpoint.spec
        saved = 0
        if used.cached or used.cache_write:
            saved = int((spec.bill(used.uncached()) - spec.bill(used)) * bill.factor)
        return Call(
            run_id=self.journal.run_id,
            key=self.key,
            attempt=attempt,
            role=self.role,
            state=bill.state,
            input_tokens=used.input,
            output_tokens=used.output,
            picodollars=bill.picodollars,
            cached_tokens=used.cached,
            saved=saved,
            error=redact(said) if (said := "; ".join(filter(None, [error, bill.remark]))) else "",
        )

    def with_cost(self, reply: Reply, bill: Bill, milliseconds: int) -> Reply:
        used, spec = bill.tokens, self.endpoint.spec
        surcharge = bill.picodollars - spec.bill(used) if bill.state == Call.State.MEASURED else 0
        return reply.model_copy(
            update={
                "input_tokens": used.input,
                "output_tokens": used.output,
                "cached_tokens": used.cached,
                "cache_write_tokens": used.cache_write,
                "reasoning_tokens": used.reasoning,
                "picodollars": spec.bill(used.uncached()),
                "surcharge": max(0, surcharge),
                "milliseconds": milliseconds,
            }
        )

    def _pinned(self, outcome: Reply | Failure) -> Reply | Failure:
        if isinstance(outcome, Failure) or not outcome.model:
            return outcome
        pin = self.endpoint.pinned_name = self.endpoint.pinned_name or outcome.model
        if outcome.model == pin:
            return outcome
        words = f"it answered as {outcome.model[:200]!r}, and this run is pinned to {pin[:200]!r}"
        self.journal.stop_signal.pause(self._explain(failure := Failure("renamed", words)))
        return failure

    def _stops_to_adapt(self, failure: Failure) -> bool:
        """If other settings may yet be tried, stop the run so that it starts again with them."""
        endpoint, change = self.endpoint, self._change(failure)
        if self._is_fixed or not can_adapt(endpoint.live, endpoint.spec, failure, change):
            return False
        halt = SettingRejected(self._explain(failure), self.role, endpoint.spec, failure, change)
        self.journal.stop_signal.send(halt)
        return True

    @property
    def _is_fixed(self) -> bool:
        return self.role in self.journal.history.roles_with_a_reply

    def _change(self, failure: Failure) -> Adaptation | None:
        settings = self.endpoint.spec.generation
        change = adaptation(failure, settings, self.call.body) if self.call.dialect else None
        return None if change and change.setting in self.call.fixed_settings else change

    def _explain(self, failure: Failure, attempts: int = 1) -> str:
        model, change = self.endpoint.live, self._change(failure)
        often = f" It failed {count(attempts, 'time')} in a row." if attempts > 1 else ""
        then = advice.then(failure, change, self._is_fixed and not model.application)
        fix = advice.fix(advice.Commands(model), failure, change)
        return redact(f"{model.name} {advice.cause(failure)}.{often} {fix}. {then}")
