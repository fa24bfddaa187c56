"""What a request or a reply says about its own price: a service tier, or the cost itself."""

import math
import re
from decimal import Decimal

from methods.core.canonical import Json
from methods.core.spend import PICO
from methods.dialects.providers import TIERS


def tier_factor(model_id: str, request: Json, reply: Json = None) -> Decimal:
    """How many times the standard price is due. What the reply says outranks what was asked."""
    places = (_fields(request), _fields(reply), _usage(reply))
    stated = {name: value for place in places for name, value in place.items() if value}
    factor = Decimal(1)
    for tier in TIERS:
        if stated.get(tier.parameter) in tier.values:
            own = (n for pattern, n in tier.by_model.items() if re.search(pattern, model_id))
            factor *= Decimal(next(own, tier.factor))
    return factor


def stated_cost(document: Json) -> int | None:
    """OpenRouter's `usage.cost`, in picodollars."""
    usage = _usage(document)
    if (cost := _picodollars(usage.get("cost"))) is None:
        return None
    if usage.get("is_byok"):  # The cost is then only a fee, and the provider bills the key's owner.
        upstream = _fields(usage.get("cost_details")).get("upstream_inference_cost")
        cost += _picodollars(upstream) or 0
    return cost


def _fields(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def _usage(document: Json) -> dict[str, Json]:
    return _fields(_fields(document).get("usage"))


def _picodollars(usd: Json) -> int | None:
    if type(usd) not in (int, float) or not 0 <= usd < math.inf:
        return None
    return math.ceil(Decimal(str(usd)) * PICO)
