"""What is particular to each known provider: its address, its quirks and its price tiers."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from methods.core.canonical import Json
from methods.core.spend import PICO


@dataclass(frozen=True)
class Preset:
    title: str
    base_url: str
    """Empty where each customer has their own."""
    key_variable: str = ""
    price_list: str = ""
    """Its id in genai-prices. Empty for a server of one's own, which is free."""
    settings: Mapping[str, Json] = field(default_factory=dict)
    """Those that differ from a model's defaults."""
    key_header: str = ""
    """Where that is not the API's own."""
    takes_stream_options: bool = True
    marks_in_chat: bool = False
    """Whether it takes Anthropic's cache marks in Chat Completions."""
    cuts_to_window: bool = False
    """Whether it cuts a prompt to its context window, and says nothing."""
    states_cost: bool = False
    """Whether its `usage.cost` is known to be the whole bill, even where that is below the list."""


@dataclass(frozen=True)
class Tier:
    """A way of serving a call that costs more. Requests and replies name it by the same field."""

    parameter: str
    values: tuple[str, ...]
    factor: str
    """Times the standard price."""
    by_model: Mapping[str, str] = field(default_factory=dict)
    """Other factors, by a pattern of the model's id."""


@dataclass(frozen=True)
class Quirk:
    """A provider's own rules for a request that has tools or tool calls."""

    applies_to: str
    """A pattern, which is sought in "PRESET HOST MODEL"."""
    turn_fields: Mapping[str, Json] = field(default_factory=dict)
    """What each assistant's turn must have, with the value for a turn that has none."""
    first_call_fields: Mapping[str, Json] = field(default_factory=dict)
    """The same, for the first tool call of a turn."""
    call_id_length: int = 0
    """If set, a call's id must be exactly so many letters or digits."""
    strict_schemas: bool = False
    """Whether a reply's schema must be one object, with every property required."""


LOCAL = {"concurrency": 2, "timeout": 600}

PRESETS = {
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "openai",
        {"api": "responses", "output_cap_parameter": "max_completion_tokens"},
    ),
    "anthropic": Preset(
        "Anthropic",
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        "anthropic",
        {"api": "messages", "temperature": None},
    ),
    "gemini": Preset(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "google",
        {"send_seed": False},
    ),
    "azure": Preset(
        "Azure",
        "",
        "AZURE_OPENAI_API_KEY",
        "azure",
        {"api": "responses", "output_cap_parameter": "max_completion_tokens"},
        key_header="api-key",
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "openrouter",
        marks_in_chat=True,
        states_cost=True,
    ),
    "groq": Preset("Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", "groq"),
    "mistral": Preset(
        "Mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "mistral",
        {"send_seed": False},
        takes_stream_options=False,
    ),
    "deepseek": Preset("DeepSeek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", "deepseek"),
    "ollama": Preset("Ollama", "http://127.0.0.1:11434/v1", settings=LOCAL, cuts_to_window=True),
    "vllm": Preset("vLLM", "http://127.0.0.1:8000/v1"),
    "llama.cpp": Preset("llama.cpp", "http://127.0.0.1:8080/v1", settings=LOCAL),
}
UNKNOWN = Preset("", "")

TIERS = (
    Tier("service_tier", ("priority", "fast"), "2", {r"gpt-5\.5": "2.5"}),
    Tier("service_tier", ("ultrafast",), "6"),
    Tier("speed", ("fast",), "2", {r"opus-4[.-][67]": "6"}),
    Tier("inference_geo", ("us",), "1.1"),
)
"""OpenAI's and Anthropic's. They apply at any address, since proxies pass these fields on."""

ALTERNATES_TURNS = re.compile(r"[sx]tral", re.IGNORECASE)
"""Mistral's models, whoever serves them, refuse a user's turn straight after a tool's result."""

UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
QUIRKS = (
    Quirk(r"^gemini |generativelanguage\.googleapis\.com ", first_call_fields=UNSIGNED),
    Quirk(r"^deepseek |api\.deepseek\.com ", turn_fields={"reasoning_content": ""}),
    Quirk(ALTERNATES_TURNS.pattern, call_id_length=9),
    Quirk(r"^(openai|azure) |openai\.(azure\.)?com |openrouter\.ai openai/", strict_schemas=True),
)


def quirk_of(preset: str, host: str, model_id: str) -> Quirk | None:
    names = f"{preset} {host} {model_id}".lower()
    return next((quirk for quirk in QUIRKS if re.search(quirk.applies_to, names)), None)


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
