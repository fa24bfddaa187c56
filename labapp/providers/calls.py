"""One call as values: what is sent, what comes back, and what it is billed."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from labapp.dialects.apis import Dialect
from labapp.dialects.common import Body
from labapp.dialects.failures import Failure
from labapp.dialects.spec import Tokens
from labapp.journal.models import Call
from methods.core.canonical import Json
from methods.core.chat import Reply
from methods.core.spend import Spend

REPLY_BYTES = 8_000_000
BYTES_PER_OUTPUT_TOKEN = 2_000
"""Beyond REPLY_BYTES. A stream wraps each token in an event of some hundred bytes."""
HALF_CHARACTER = re.compile("[\ud800-\udfff]")
NO_TOKENS = Tokens(0, 0)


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
