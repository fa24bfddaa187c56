"""A model's key and other secrets: read from the environment, sent, and kept out of all else."""

import json
import os
from collections.abc import Mapping
from urllib.parse import quote_plus

from labapp.base.redacting import redact
from labapp.catalog.models import LanguageModel
from labapp.catalog.validators import NAMED_VARIABLE
from labapp.dialects.apis import Dialect
from methods.core.canonical import Json
from methods.core.errors import AssayError

SHORTEST_REAL_KEY = 16


def secret_variables(model: LanguageModel) -> list[str]:
    values = [*(model.headers or {}).values(), *(model.query or {}).values()]
    values.append(json.dumps(model.extra_body))
    named = [name for value in values for name in NAMED_VARIABLE.findall(value)]
    return list(dict.fromkeys(filter(None, [model.api_key_env, *named])))


def read_secrets(model: LanguageModel) -> dict[str, str]:
    secrets = {name: os.environ.get(name, "").strip() for name in secret_variables(model)}
    for name, secret in secrets.items():
        if not secret or not (secret.isascii() and secret.isprintable()):
            state = "holds characters that no key has" if secret else "is not set"
            raise AssayError(
                f"{model.name} takes its key from {name}, which {state}. Export it wherever the "
                "run executes."
            )
    return secrets


class Credentials:
    def __init__(self, model: LanguageModel) -> None:
        self._model, self._secrets = model, read_secrets(model)
        self.query = self._filled(model.query)

    def headers(self, dialect: Dialect) -> dict[str, str]:
        model = self._model
        headers = {"Content-Type": "application/json"}
        if key := self._secrets.get(model.api_key_env):
            name = model.preset.key_header or dialect.key_header
            headers[name] = f"Bearer {key}" if name == "Authorization" else key
        own = self._filled(model.headers)
        replaced = {name.lower() for name in own}
        return {n: v for n, v in headers.items() if n.lower() not in replaced} | own

    def hidden_in(self, text: str, status: int) -> str:
        """Without the secrets that some providers echo."""
        for secret in self._secrets.values():
            # Local servers take placeholders such as "ollama", which an honest reply may contain.
            if status >= 300 or len(secret) >= SHORTEST_REAL_KEY:
                for form in {secret, quote_plus(secret), secret.replace("/", "\\/")}:
                    text = text.replace(form, "[key]")
        # An application's error may quote secrets of its own, which are not in `_secrets`.
        return redact(text) if status >= 300 else text

    def in_body(self, body: Json, extra: Json) -> Json:
        """The body with the variables of the extra body filled in, and none that a case names."""
        if isinstance(extra, str) and body == extra:
            return NAMED_VARIABLE.sub(lambda found: self._secrets.get(found[1], found[0]), extra)
        if isinstance(extra, dict) and isinstance(body, dict):
            return body | {n: self.in_body(body[n], extra[n]) for n in extra if n in body}
        if isinstance(extra, list) and body == extra:
            return [self.in_body(each, each) for each in extra]
        return body

    def _filled(self, pairs: Mapping[str, str] | None) -> dict[str, str]:
        return {
            name: NAMED_VARIABLE.sub(lambda found: self._secrets[found[1]], value)
            for name, value in (pairs or {}).items()
        }
