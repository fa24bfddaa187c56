"""Prices from the list that comes with genai-prices. Nothing is fetched."""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import ROUND_UP, Decimal

from labapp.catalog.models import PRICES, LanguageModel
from labapp.dialects.spec import ModelSpec
from methods.core.canonical import Json

LISTED_AS = {
    "input_price": "input_mtok",
    "output_price": "output_mtok",
    "cached_input_price": "cache_read_mtok",
    "cache_write_price": "cache_write_mtok",
    "reasoning_price": "output_reasoning_mtok",
}
STALE_DAYS = 180


def listed_prices(price_list: str, model: str) -> dict[str, Json]:
    """A model's price fields. Empty when the list lacks it."""
    from genai_prices.data_snapshot import get_snapshot  # Slow to load.

    try:
        _, listed = get_snapshot().find_provider_model(model, None, price_list, None)
    except LookupError:
        return {}
    now = datetime.now(UTC)
    # Where a price changes with the hour, the dearest counts, so that a budget still holds.
    hours = [vars(listed.get_prices(now.replace(hour=hour))) for hour in range(24)]
    found = {
        name: [h[key] for h in hours if h.get(key) is not None] for name, key in LISTED_AS.items()
    }
    found = {name: prices for name, prices in found.items() if prices}
    if "input_price" not in found:
        return {}
    found.setdefault("output_price", [Decimal(0)])  # An embedding model writes nothing.
    base = {name: _rounded([getattr(p, "base", p) for p in each]) for name, each in found.items()}
    tiers = {
        name: [t for p in each for t in getattr(p, "tiers", ())] for name, each in found.items()
    }
    long = None
    if starts := [tier.start for each in tiers.values() for tier in each]:
        top = {name: str(_rounded([base[name], *(t.price for t in tiers[name])])) for name in base}
        long = {"above": min(starts), **top}
    return {**base, "long_prompt_prices": long, "prices_date": now.date()}


def describe_prices(model: LanguageModel) -> str:
    if not model.spec().priced:
        return (
            "Its prices are not known, so no budget in dollars can hold it. Give it an input and "
            "an output price."
        )
    said = f"Per million tokens: {_listed(vars(model))}."
    if long := model.long_prompt_prices:
        said += f" Above {long['above']:,} input tokens: {_listed(long)}."
    if model.prices_date:
        said += f" Those that you did not give were taken from genai-prices on {model.prices_date}."
    return said


def model_warnings(models: Mapping[str, ModelSpec]) -> list[str]:
    today = datetime.now(UTC).date()
    dated = {spec.name: spec.prices_date for spec in models.values() if spec.prices_date}
    return [
        f"The prices of {name} are from {day}. To renew them, update Assay and run "
        f"`assay model edit {name} PROVIDER/MODEL`."
        for name, day in dated.items()
        if (today - day).days > STALE_DAYS
    ]


def _listed(prices: Mapping[str, Json]) -> str:
    known = {name: Decimal(str(prices[name])) for name in PRICES if prices.get(name) is not None}
    said = ", ".join(f"${price.normalize():f} {name}" for name, price in known.items())
    return said.replace("_price", "").replace("_", " ")


def _rounded(prices: list[Decimal]) -> Decimal:
    return max(prices).quantize(Decimal("0.000001"), ROUND_UP)
