"""A suite's providers as models to register."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from labapp.console.promptfoo.suite import Suite, listed
from labapp.dialects.presets import PRESETS
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.request_settings import RequestSettings
from methods.core.settings import validate

PROVIDER = re.compile(
    r"([\w-]+):(?:(chat|messages|responses|completion|converse|text-generation):)?(.+)"
)
NO_CHAT_MODEL = re.compile(
    r"(exec|python|golang|ruby|package|webhook|promptfoo):.*|.*://.*"
    r"|[\w-]+:(embeddings?|image|video|moderation|assistant|agents|realtime|transcription)(:.*)?"
)
SETTINGS = {*RequestSettings.model_fields, "max_completion_tokens", "max_output_tokens"}
FOR_REGISTERING = {"apiBaseUrl", "apiHost", "apiVersion", "apiKey", "apiKeyEnvar"}
OTHER_NAMES = {"google": "gemini", "togetherai": "together", "azureopenai": "azure"}
KEY_VARIABLES = {"azure": "AZURE_API_KEY"}
"""Where promptfoo reads another than Assay would."""


@dataclass(frozen=True)
class Target:
    name: str
    command: str = ""
    """The one that registers it."""
    request: dict[str, Json] = field(default_factory=dict)
    tools: Json = None


def read_targets(written: Json, suite: Suite) -> list[Target]:
    targets = []
    for number, entry in enumerate(listed(written), 1):
        with suite.or_lose(place := f"provider {number}"):
            targets += [_target(each, suite, place) for each in listed(suite.value(entry))]
    return targets


def _target(entry: Json, suite: Suite, place: str) -> Target:
    if isinstance(entry, str):
        entry = {"id": entry}
    elif "id" not in entry:
        [(name, inner)] = entry.items()
        entry = {**inner, "id": name}
    if not (found := PROVIDER.fullmatch(entry["id"])) or NO_CHAT_MODEL.fullmatch(entry["id"]):
        raise AssayError("it is no chat model. Register it as an application, to be the target")
    provider, api, model = found.groups()
    config, name = entry.get("config") or {}, re.sub(r"[^\w.-]+", "-", model).strip("-.")
    for key in sorted(
        (entry.keys() - {"id", "label", "config"})
        | (config.keys() - SETTINGS - FOR_REGISTERING - {"tools"})
    ):
        suite.lose(f"`{key}` is not used", place)
    request: dict[str, Json] = {}
    for key in sorted(config.keys() & SETTINGS):
        with suite.or_lose(place):
            request |= validate(RequestSettings, {key: suite.value(config[key])}).written()
    if api == "completion" and provider != "ollama":  # Ollama applies its chat template to both.
        suite.lose("its prompt is sent as a chat, and not as a text to complete", place)
    words = _arguments(OTHER_NAMES.get(provider, provider), api, model, config)
    tools = [tool for each in listed(config.get("tools")) for tool in listed(suite.value(each))]
    return Target(name, shlex.join(["assay", "model", "add", name, *words]), request, tools)


def _arguments(provider: str, api: str | None, model: str, config: Mapping[str, Json]) -> list[str]:
    """Those of `assay model add`, after the name."""
    host = re.sub(r"^https?://|/+$", "", str(config.get("apiHost") or ""))
    url = str(config.get("apiBaseUrl") or "").rstrip("/")
    words = [f"{provider}/{model}"]
    if provider == "azure":  # promptfoo is given the resource's address, and adds the path itself.
        words += ["--base-url", f"{url or 'https://' + (host or 'HOST')}/openai/v1"]
    elif host or url or provider not in PRESETS:
        words = ["--base-url", f"https://{host}/v1" if host else url or "URL", "--model", model]
    if variable := config.get("apiKeyEnvar") or KEY_VARIABLES.get(provider):
        words += ["--api-key-env", str(variable)]
    return [*words, "--api", api] if api in ("chat", "responses", "messages") else words
