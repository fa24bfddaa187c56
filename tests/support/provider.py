"""A scripted provider: a real HTTP server on loopback that keeps its own bill."""

import asyncio
import inspect
import json
import threading
from dataclasses import dataclass, field

from aiohttp import web

from methods.core.chat import text_of


@dataclass
class Say:
    """A completion. A script may also return its text alone."""

    text: str | None = ""
    finish_reason: str = "stop"
    tool_calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments."""
    model: str | None = None
    usage: dict | bool | None = True
    """True counts four bytes a token."""
    extra: dict = field(default_factory=dict)


@dataclass
class Http:
    """Any other response."""

    status: int
    body: str = '{"error": {"message": "scripted failure"}}'
    headers: dict = field(default_factory=dict)


DROP = object()
"""Close the connection with no reply."""
NOT_HTTP = object()
"""Answer as a server of another protocol would."""


@dataclass
class Seen:
    body: dict
    headers: dict
    billed_input: int = 0
    billed_output: int = 0

    @property
    def system(self):
        return "\n".join(m["content"] for m in self.body["messages"] if m["role"] == "system")

    @property
    def last(self):
        return self.body["messages"][-1]["content"]

    @property
    def shape(self):
        """The name of the JSON schema that was asked for."""
        return self.body.get("response_format", {}).get("json_schema", {}).get("name")

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False, sort_keys=True)


class ScriptedProvider:
    """`script(seen)` gives each reply, and may be async."""

    def __init__(self, script=lambda seen: "ok", delay=0.0):
        self.script, self.delay = script, delay
        self.requests: list[Seen] = []
        self.input_tokens = self.output_tokens = self.in_flight = self.most_in_flight = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/{endpoint:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _handle(self, request):
        seen = Seen(await request.json(), request.headers.copy())
        self.requests.append(seen)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(self.delay)
            reply = self.script(seen)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.in_flight -= 1
        if isinstance(reply, Http) and 400 <= reply.status < 500:
            return web.Response(status=reply.status, text=reply.body, headers=reply.headers)
        # As a harsh provider would, it bills the prompt of every request that it did not reject.
        prompt = sum(len(text_of(m["content"]).encode()) for m in seen.body.get("messages", ()))
        seen.billed_input = prompt // 4 + 1
        self.input_tokens += seen.billed_input
        if reply is DROP or reply is NOT_HTTP:
            request.transport.write(b"-ERR unknown command\r\n" if reply is NOT_HTTP else b"")
            request.transport.close()
            return web.Response()
        if isinstance(reply, Http):
            return web.Response(status=reply.status, text=reply.body, headers=reply.headers)
        say = reply if isinstance(reply, Say) else Say(reply)
        return web.json_response(self._completion(seen, say))

    def _completion(self, seen, say):
        calls = [
            {
                "id": f"c{n}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(a)},
            }
            for n, (name, a) in enumerate(say.tool_calls)
        ]
        written = len((say.text or "") + (json.dumps(calls) if calls else "")) // 4 + 1
        seen.billed_output = written
        self.output_tokens += written
        counted = {"prompt_tokens": seen.billed_input, "completion_tokens": written}
        counted["total_tokens"] = seen.billed_input + written
        message = {"role": "assistant", "content": say.text, "tool_calls": calls or None}
        return {
            "model": say.model or seen.body["model"],
            "choices": [{"message": message | say.extra, "finish_reason": say.finish_reason}],
            "usage": counted if say.usage is True else say.usage,
        }
