"""One call: what is sent, what comes back, and what the attempt is charged."""

import json
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TYPE_CHECKING

from labapp.dialects.apis import Dialect
from labapp.dialects.common import Body
from labapp.dialects.failures import Failure
from labapp.dialects.spec import ModelSpec, Tokens
from labapp.journal.models import Call
from methods.core.canonical import Json
from methods.core.chat import Reply
from methods.core.spend import PICO, Spend
from methods.core.wording import shorten

if TYPE_CHECKING:
    pass

REPLY_BYTES = 8_000_000
BYTES_PER_OUTPUT_TOKEN = 2_000
"""Beyond REPLY_BYTES. A stream wraps each token in an event of some hundred bytes."""
HALF_CHARACTER = re.compile("[\ud800-\udfff]")
NO_TOKENS = Tokens(0, 0)
ABSURD = Spend(tokens=20_000_000, picodollars=10_000 * PICO)
"""Beyond a call's reservation. No window is so large, so the count is wrong."""
NOT_SERVING = (503, 529)
"""The server says that it has not taken the call up, so no output is charged."""


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    path: str
    body: Body
    """As it is recorded, with each image named by its hash."""
    as_sent: Callable[[], Body] | None = None
    bound: Callable[[], Tokens]
    """The most that it can use. A replayed call never asks."""
    most_bytes: int
    """Of its reply."""
    tokens: Callable[[Json], Tokens | None]
    read: Callable[[Json], Awaitable[Reply | Failure]]
    dialect: Dialect | None = None
    fixed_settings: Sequence[str] = ()
    """The model's settings that the protocol has stated, and that no rejection may change."""
    has_default_cap: bool = False
    streams: bool | None = None
    """None leaves that to the model's setting."""
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def sent(self) -> Body:
        return self.as_sent() if self.as_sent else self.body


@dataclass(frozen=True)
class Response:
    document: Json = None
    """The body of a 200."""
    failure: Failure | None = None
    text: str = ""
    """As it came, but for any secret."""


@dataclass(frozen=True)
class Bill:
    state: Call.State
    tokens: Tokens = NO_TOKENS
    picodollars: int = 0
    remark: str = ""
    factor: Decimal = Decimal(1)
    """Times the registered prices, for the service tier."""
    fee: int = 0
    """The picodollars that the provider says it billed beyond that."""

    @property
    def spend(self) -> Spend:
        calls = int(self.state not in Call.FREE)
        return Spend(calls, self.tokens.input + self.tokens.output, self.picodollars)


@dataclass(frozen=True)
class Quote:
    """What a reply says about its own price."""

    cost: int | None = None
    is_whole_bill: bool = False
    """Whether that cost stands even where it is below the registered prices."""
    factor: Decimal = Decimal(1)
    """Times the registered prices, for the service tier."""


def charge(
    model: ModelSpec,
    call: Outgoing,
    worst: Bill,
    document: Json,
    failure: Failure | None,
    quote: Quote,
) -> Bill:
    stated = quote.cost
    if stated and stated - worst.picodollars >= ABSURD.picodollars:
        stated = None
    if used := call.tokens(document):
        if used.input + used.output - worst.spend.tokens < ABSURD.tokens:
            bill = _measured(model, used, replace(quote, cost=stated))
            if bill.picodollars - worst.picodollars < ABSURD.picodollars:
                return bill
    elif failure and not failure.sent:
        return Bill(Call.State.UNSENT)
    elif failure and failure.status in NOT_SERVING:
        prompt = Tokens(worst.tokens.input, 0)
        return Bill(
            Call.State.UNKNOWN, prompt, math.ceil(model.dearest(prompt.input, 0) * worst.factor)
        )
    # A reply that the provider threw away as malformed or cut off was still generated.
    elif failure and 0 < failure.status < 500 and failure.flaw not in ("malformed", "cut_off"):
        return Bill(Call.State.REJECTED)
    usage = document.get("usage") if isinstance(document, dict) else None
    said = usage.values() if isinstance(usage, dict) else [usage]
    remark = f"its usage is absurd: {shorten(json.dumps(usage), 200)}" if any(said) else ""
    price = max(worst.picodollars, stated or 0)
    return Bill(Call.State.UNKNOWN, worst.tokens, price, remark, fee=stated or 0)


def _measured(model: ModelSpec, used: Tokens, quote: Quote) -> Bill:
    listed = math.ceil(model.bill(used) * quote.factor)
    price = max(listed, quote.cost or 0)
    if quote.cost is not None and quote.is_whole_bill:
        price = quote.cost
    return Bill(Call.State.MEASURED, used, price, factor=quote.factor, fee=max(0, price - listed))
