"""A session's HTTP side. It listens only while its trial lasts, and answers only its token."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from secrets import compare_digest
from typing import TYPE_CHECKING

from labapp.dialects.apis import DIALECTS
from labapp.gateway.relaying import Answer
from labapp.gateway.session import Session

if TYPE_CHECKING:
    from aiohttp import web

MOST_REQUEST_BYTES = 32 * 2**20
APIS = {dialect.path: api for api, dialect in DIALECTS.items()}


@asynccontextmanager
async def serving(session: Session, listener: socket.socket) -> AsyncIterator[None]:
    from aiohttp import web  # Slow to load, and most commands call no model.

    async def handle(request: web.BaseRequest) -> web.Response:
        answer = await _answer(session, request)
        return web.Response(
            status=answer.status, text=answer.text, content_type=answer.content_type
        )

    connections = web.Server(handle, access_log=None)
    server = await asyncio.get_running_loop().create_server(connections, sock=listener)
    try:
        yield
    finally:
        server.close()
        await session.close()
        for connection in connections.connections:
            connection.force_close()


async def _answer(session: Session, request: "web.BaseRequest") -> Answer:
    from aiohttp import web

    given = [request.headers.get(name, "") for name in ("Authorization", "x-api-key")]
    tokens = (each.removeprefix("Bearer ").encode(errors="replace") for each in given)
    if not any(compare_digest(token, session.token.encode()) for token in tokens):
        return Answer.error(401, "The key must be the one that Assay gave this trial.")
    # OpenAI's clients want /v1 in the base URL, and Anthropic's add it.
    path = request.path.removeprefix("/v1").removeprefix("/v1")
    if (request.method, path) == ("GET", "/models"):
        models = [{"id": session.model, "object": "model"}]
        return Answer(200, json.dumps({"object": "list", "data": models}))
    if request.method != "POST" or path not in APIS:
        return Answer.error(404, f"The gateway takes only a POST to {', '.join(APIS)}.")
    try:
        data = await request.clone(client_max_size=MOST_REQUEST_BYTES).read()
    except web.HTTPRequestEntityTooLarge:
        return Answer.error(413, f"A request may have {MOST_REQUEST_BYTES // 2**20} MiB.")
    except ConnectionError:
        return Answer.error(400, "The request broke off.")
    return await session.answer(APIS[path], data, request.headers)
