"""What an attempt is charged, by what came back."""

import json
from dataclasses import dataclass

from labapp.journal.models import Call
from labapp.journal.outgoing import Outgoing
from methods.core.canonical import Json
from methods.core.spend import PICO, Spend
from methods.core.wording import shorten
from methods.dialects.failures import Failure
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

    @classmethod
    def worst(cls, model: ModelSpec, state: Call.State, bound: Tokens, remark: str = "") -> "Bill":
        return cls(state, bound, model.dearest(bound.input, bound.output), remark)

    @property
    def spend(self) -> Spend:
        calls = int(self.state not in Call.FREE)
        return Spend(calls, self.tokens.input + self.tokens.output, self.picodollars)


def charge(
    model: ModelSpec, call: Outgoing, worst: Bill, document: Json, failure: Failure | None
) -> Bill:
    bound = worst.tokens
    if used := call.tokens(document):
        tokens = used.input + used.output - worst.spend.tokens
        if (
            tokens < ABSURD.tokens
            and (price := model.bill(used)) - worst.picodollars < ABSURD.picodollars
        ):
            return Bill(Call.State.MEASURED, used, price)
    elif failure and not failure.sent:
        return Bill(Call.State.UNSENT)
    elif failure and failure.status in NOT_SERVING:
        return Bill.worst(model, Call.State.UNKNOWN, Tokens(bound.input, 0))
    # A reply that the provider threw away as malformed or cut off was still generated.
    elif failure and 0 < failure.status < 500 and failure.flaw not in ("malformed", "cut_off"):
        return Bill(Call.State.REJECTED)
    usage = document.get("usage") if isinstance(document, dict) else None
    said = usage.values() if isinstance(usage, dict) else [usage]
    remark = f"its usage is absurd: {shorten(json.dumps(usage), 200)}" if any(said) else ""
    return Bill.worst(model, Call.State.UNKNOWN, bound, remark)


def overrun(model: ModelSpec, name: str, bill: Bill, worst: Bill) -> str:
    """Why the run must pause, if the call cost more than was reserved."""
    if bill.spend.tokens <= worst.spend.tokens and bill.picodollars <= worst.picodollars:
        return ""
    used, bound = bill.tokens, worst.tokens
    return (
        f"{name} reported {used.input:,} input and {used.output:,} output tokens, above the "
        f"{bound.input:,} and {bound.output:,} reserved. It may ignore its output cap "
        f"({model.generation.output_cap_parameter}): see `assay model check {name}`. Resume to go "
        "on as it is, or correct that and start a new run."
    )
