"""A scripted provider for other programs' requests: any API, any fields, and a bill of its own."""

import inspect
import json

from aiohttp import web

from tests.support import replies
from tests.support.provider import Http, Say, ScriptedProvider
from tests.support.stand_in import APIS, Asked


class AnyApi(ScriptedProvider):
    """Its script is given each request as it came."""

    async def _handle(self, request):
        api, raw = APIS[request.match_info["endpoint"]], await request.json()
        self.requests.append(seen := Asked(raw, request.headers.copy(), raw=raw, api=api))
        reply = self.script(seen)
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, Http):
            return web.Response(status=reply.status, text=reply.body, headers=reply.headers)
        used = replies.Counts(len(await request.read()) // 4, 20, 0, 0, 0)
        self.input_tokens += used.input
        self.output_tokens += used.output
        write, stream = replies.WRITERS[api]
        document = write(raw, reply if isinstance(reply, Say) else Say(reply), used, "signed")
        # Real programs match each result to its call by an id that is unique in the conversation.
        document = json.loads(json.dumps(document).replace('c0"', f'c0_{len(self.requests)}"'))
        for item in document.get("output", ()):
            if item.get("arguments", "").startswith('"'):  # A text, for a tool that takes no JSON.
                item |= {"type": "custom_tool_call", "input": json.loads(item.pop("arguments"))}
        if not raw.get("stream"):
            return web.json_response(document)
        *events, last = stream(document)
        for index, item in enumerate(document.get("output", ())):
            events.append(
                {"type": "response.output_item.done", "output_index": index, "item": item}
            )
        text = "".join(map(as_sent, [*events, last])) + "data: [DONE]\n\n" * (api == "chat")
        return web.Response(text=text, content_type="text/event-stream")


def as_sent(event):
    named = f"event: {event['type']}\n" if "type" in event else ""
    return f"{named}data: {json.dumps(event)}\n\n"
