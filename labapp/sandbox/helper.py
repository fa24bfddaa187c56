"""Making the model calls that sandboxed code asks for through `assay_helper`."""

import asyncio
import json
import socket
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from methods.core.canonical import Json, digest
from methods.core.chat import Request
from methods.core.errors import AssayError
from methods.core.roles import EMBEDDER
from methods.core.steps import Steps

MOST_REQUEST_BYTES = 2**20


class _Message(BaseModel, extra="forbid"):
    role: Literal["system", "user", "assistant"]
    content: str


class _Ask(BaseModel, extra="forbid"):
    messages: list[_Message] = Field(min_length=1)


class _Embed(BaseModel, extra="forbid"):
    texts: list[str] = Field(min_length=1, max_length=256)


_REQUEST: TypeAdapter[_Ask | _Embed] = TypeAdapter(_Ask | _Embed)


class Helper:
    """Requests and answers are lines of JSON on a socket that the command inherits."""

    def __init__(self, steps: Steps, key: str, most_calls: int, roles: Collection[str]) -> None:
        self.busy = False
        self._steps, self._key, self._most, self._roles = steps, key, most_calls, roles
        self._asked: Counter[str] = Counter()

    async def __aenter__(self) -> "Helper":
        self._near, self._far = socket.socketpair()
        self.descriptor = self._far.fileno()
        self._task = asyncio.create_task(self._serve())
        return self

    async def __aexit__(self, *failure: object) -> None:
        self._far.close()
        await self._task  # A call in flight is paid for, so it is left to be recorded.

    def check(self) -> None:
        """Raise what stopped a call: an empty budget, or a pause."""
        if self._task.done():
            self._task.result()

    async def _serve(self) -> None:
        reader, writer = await asyncio.open_connection(sock=self._near, limit=MOST_REQUEST_BYTES)
        try:
            while line := await _next_line(reader):
                self.busy = True
                answer = await self._answer(line)
                self.busy = False
                writer.write(json.dumps(answer).encode() + b"\n")
                try:
                    await writer.drain()
                except ConnectionError:
                    return
        finally:
            writer.close()

    async def _answer(self, line: bytes) -> Json:
        try:
            request = _REQUEST.validate_json(line)
        except ValidationError:
            return {"error": "ask takes a text or messages, and embed 1 to 256 texts."}
        if self._asked.total() >= self._most:
            return {"error": f"This code may make at most {self._most} model calls."}
        role = "target" if isinstance(request, _Ask) else EMBEDDER
        if role not in self._roles:
            return {"error": f"The protocol names no model as `{role}`."}
        # Named by content, since code that runs again after a crash may ask in another order.
        name = digest(request.model_dump())[:16]
        self._asked[name] += 1
        key = f"{self._key}/helper/{name}/{self._asked[name]}"
        if isinstance(request, _Ask):
            reply = await self._steps.ask(key, role, Request(request.model_dump()["messages"]))
            flaw = {"error": f"The reply was {reply.flaw}.".replace("_", " ")}
            return flaw if reply.flaw else {"result": reply.text}
        try:
            return {"result": await self._steps.embed(key, role, request.texts)}
        except AssayError as error:
            if error.code == "conflict":
                raise
            return {"error": error.message}


async def _next_line(reader: asyncio.StreamReader) -> bytes:
    with suppress(ValueError, ConnectionError):  # A line past the limit ends the conversation.
        return await reader.readline()
    return b""
