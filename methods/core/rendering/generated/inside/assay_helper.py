"""Model calls for generated code. Another process makes them, so no key is needed here."""

import _thread
import json
import os
import socket
from collections.abc import Mapping, Sequence
from typing import Any

_lock = _thread.allocate_lock()  # Importing threading would slow every fork of the driver.


class ModelError(Exception):
    """The call was refused, or gave no usable reply."""


class NotConnected(BaseException):
    """This process may make no model calls. It passes `except Exception`, so that code cannot
    take a fallback path where Assay would have run it again with a connection."""


def ask(prompt: str | Sequence[Mapping[str, str]]) -> str:
    """The target model's reply to a text, or to Chat Completions messages."""
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
    return str(_call({"messages": messages}))


def embed(texts: Sequence[str]) -> list[list[float]]:
    """One vector for each of up to 256 texts."""
    return list(_call({"texts": [texts] if isinstance(texts, str) else list(texts)}))


def _call(request: Mapping[str, Any]) -> Any:
    if "ASSAY_HELPER_FD" not in os.environ:
        raise NotConnected("Model calls are not available here.")
    descriptor = int(os.environ["ASSAY_HELPER_FD"])
    with _lock, socket.socket(fileno=os.dup(descriptor)) as link, link.makefile("rb") as answers:
        try:
            link.sendall(json.dumps(request).encode() + b"\n")
            answer = json.loads(answers.readline())
        except (OSError, ValueError):
            raise ModelError("The connection was closed. A request may hold 1 MiB.") from None
    if "error" in answer:
        raise ModelError(answer["error"])
    return answer["result"]
