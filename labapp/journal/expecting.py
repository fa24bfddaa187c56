"""What to reserve for a call, given what the model's earlier calls were billed.

Registered prices do not tell the whole cost. An account may default to a dearer service tier, a
router may add a fee, and an application may use any number of tokens. Only a bill shows these.
"""

import asyncio
import math

from labapp.journal.charging import NO_TOKENS, Bill
from labapp.journal.models import Call
from methods.dialects.spec import ModelSpec
from methods.dialects.tokens import Tokens

BILLS_RECALLED = 100


def dearest_bills(run_id: str, role: str) -> list[Bill]:
    """For a worker that takes a run over."""
    calls = Call.objects.filter(run_id=run_id, role=role, state=Call.State.MEASURED)
    rows = calls.order_by("-picodollars", "-input_tokens")[:BILLS_RECALLED]
    return [
        Bill(Call.State.MEASURED, Tokens(row.input_tokens, row.output_tokens), row.picodollars)
        for row in rows
    ]


class Expectation:
    def __init__(self, model: ModelSpec) -> None:
        self._model = model
        self._factor = model.requested_factor
        self._fee = 0
        self._most_used = NO_TOKENS
        self._replies = self._in_flight = 0
        self._ended = asyncio.Event()

    def worst(self, bound: Tokens) -> Bill:
        most = self._most_used
        bound = Tokens(max(bound.input, most.input), max(bound.output, most.output))
        price = self._without_fee(bound) + self._fee
        return Bill(Call.State.RESERVED, bound, price, factor=self._factor)

    def learn(self, bill: Bill) -> None:
        self._fee = max(self._fee, bill.fee)
        if bill.state != Call.State.MEASURED:
            return
        used, most = bill.tokens, self._most_used
        self._factor = max(self._factor, bill.factor)
        self._fee = max(self._fee, bill.picodollars - self._without_fee(used))
        if self._model.application:  # It has no output cap, so its dearest call stands in for one.
            self._most_used = Tokens(max(most.input, used.input), max(most.output, used.output))

    def _without_fee(self, tokens: Tokens) -> int:
        return math.ceil(self._model.dearest(tokens.input, tokens.output) * self._factor)

    @property
    def has_room(self) -> bool:
        """Whether enough is known to send one more call beside those in flight.

        A model's first call goes alone. An application's bills vary more, so each of its replies
        makes room for just one more call.
        """
        if self._replies and not self._model.application:
            return True
        return self._in_flight <= self._replies

    async def wait_for_room(self) -> None:
        while not self.has_room:
            await self._ended.wait()

    def begin_call(self) -> None:
        self._in_flight += 1

    def end_call(self, replied: bool) -> None:
        self._in_flight -= 1
        self._replies += replied
        self._ended.set()
        self._ended = asyncio.Event()
