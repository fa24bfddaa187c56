"""What a user's application is sent, and reading its answer."""

import json
from collections.abc import Mapping

from methods.core.canonical import Json
from methods.core.chat import Reply, Request
from methods.dialects.common import PROMPT_ALLOWANCE, Body
from methods.dialects.completion import read_tokens
from methods.dialects.spec import ModelSpec
from methods.dialects.tokens import Tokens

TOKEN_NAMES = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}


def is_for_application(body: Mapping[str, Json]) -> bool:
    return "model" not in body


def application_body(model: ModelSpec, request: Request, seed: int) -> dict[str, Json]:
    turns = {"messages": list(request.messages)} if request.messages else {}
    seeded = {"seed": seed} if model.generation.send_seed else {}
    return {**(request.for_application or {}), **turns, **seeded}


def application_bound(body: Body) -> int:
    return len(json.dumps(body)) + PROMPT_ALLOWANCE


def read_answer(document: Json) -> Reply | None:
    """None when the application, rather than the bundle, failed to give one."""
    if not isinstance(document, dict) or not isinstance(text := document.get("answer"), str):
        return None
    version = str(document.get("version") or "")
    return Reply(text=text, flaw=None if text.strip() else "empty", model=version)


def read_usage(document: Json) -> Tokens | None:
    usage = document.get("usage") if isinstance(document, dict) else None
    if not isinstance(usage, dict):
        return None
    if all(usage.get(name) == 0 for name in TOKEN_NAMES):
        return Tokens(0, 0)  # Unlike a model, it can answer for nothing, as from a cache.
    return read_tokens({"usage": {TOKEN_NAMES.get(name, name): n for name, n in usage.items()}})
