"""What an attempt is charged, by what came back."""

import json
import math
from dataclasses import dataclass
from decimal import Decimal

from labapp.journal.models import Call
from labapp.journal.outgoing import Outgoing
from methods.core.canonical import Json
from methods.core.spend import PICO, Spend
from methods.core.wording import shorten
from methods.dialects.billing import stated_cost, tier_factor
from methods.dialects.failures import Failure
from methods.dialects.providers import Preset
from methods.dialects.spec import ModelSpec
from methods.dialects.tokens import Tokens

NO_TOKENS = Tokens(0, 0)
ABSURD = Spend(tokens=20_000_000, picodollars=10_000 * PICO)
"""Beyond a call's reservation. No window is so large, so the count is wrong."""
NOT_SERVING = (503, 529)
"""The server says that it has not taken the call up, so no output is charged."""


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


def charge(
    model: ModelSpec,
    preset: Preset,
    call: Outgoing,
    worst: Bill,
    document: Json,
    failure: Failure | None,
) -> Bill:
    # An application's reply is its own JSON, where these fields could mean anything.
    stated = None if model.application else stated_cost(document)
    if stated and stated - worst.picodollars >= ABSURD.picodollars:
        stated = None
    if used := call.tokens(document):
        if used.input + used.output - worst.spend.tokens < ABSURD.tokens:
            bill = _measured(model, preset, used, document, stated)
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


def _measured(
    model: ModelSpec, preset: Preset, used: Tokens, document: Json, stated: int | None
) -> Bill:
    factor = Decimal(1)
    if not model.application:
        # A provider may serve a call at a lower tier than was asked for, and then says so.
        factor = tier_factor(model.model, model.generation.extra_body, document)
    listed = math.ceil(model.bill(used) * factor)
    price = max(listed, stated or 0)
    if stated is not None and preset.states_cost:
        price = stated
    return Bill(Call.State.MEASURED, used, price, factor=factor, fee=max(0, price - listed))


def overrun(model: ModelSpec, name: str, bill: Bill, worst: Bill) -> str:
    """Why the run must pause, if the call's tokens came to more than was reserved."""
    used, bound = bill.tokens, worst.tokens
    if bill.spend.tokens <= worst.spend.tokens and model.bill(used) <= model.dearest(
        bound.input, bound.output
    ):
        return ""
    return (
        f"{name} reported {used.input:,} input and {used.output:,} output tokens, above the "
        f"{bound.input:,} and {bound.output:,} reserved. It may ignore its output cap "
        f"({model.generation.output_cap_parameter}): see `assay model check {name}`. Resume to go "
        "on as it is, or correct that and start a new run."
    )
