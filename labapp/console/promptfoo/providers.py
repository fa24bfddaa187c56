"""A suite's providers as models to register, and their settings."""

import re
import shlex
from dataclasses import dataclass, field

from labapp.console.promptfoo.suite import Suite, listed
from labapp.dialects.presets import PRESETS
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.request_settings import RequestSettings
from methods.core.settings import validate

PROVIDER = re.compile(r"(\w+):(?:(chat|messages|responses):)?(.+)")
SETTINGS = {*RequestSettings.model_fields, "max_completion_tokens", "max_output_tokens"}
FOR_REGISTERING = {"apiBaseUrl", "apiKey", "apiKeyEnvar"}
OTHER_NAMES = {"google": "gemini", "togetherai": "together"}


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
    if not (found := PROVIDER.fullmatch(entry["id"])) or "://" in entry["id"]:
        raise AssayError("it is no model. Register it as an application, to be the target")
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
    words = [f"{OTHER_NAMES.get(provider, provider)}/{model}"]
    if "apiBaseUrl" in config or OTHER_NAMES.get(provider, provider) not in PRESETS:
        words = ["--base-url", str(config.get("apiBaseUrl", "URL")), "--model", model]
    words += ["--api-key-env", str(config["apiKeyEnvar"])] if "apiKeyEnvar" in config else []
    words += ["--api", api] if api in ("responses", "messages") else []
    tools = [tool for each in listed(config.get("tools")) for tool in listed(suite.value(each))]
    return Target(name, shlex.join(["assay", "model", "add", name, *words]), request, tools)
