# /// script
# dependencies = ["openai[aiohttp]==3.76.1", "anthropic[aiohttp]==2.25.0"]
# ///
"""The makers' SDK in a loop that scores and records nothing: `bare_sdk.py URL CALLS WIDTH API`."""

import asyncio
import sys

import anthropic
import openai

url, calls, width, api = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
RULE = "Route the ticket."


def connect():
    if api == "messages":
        base, transport = url.removesuffix("/v1"), anthropic.DefaultAioHttpClient()
        return anthropic.AsyncAnthropic(base_url=base, api_key="none", http_client=transport)
    transport = openai.DefaultAioHttpClient()
    return openai.AsyncOpenAI(base_url=url, api_key="none", http_client=transport)


def ask(client, ticket):
    if api == "messages":
        return client.messages.create(
            model="scripted", system=RULE, messages=[ticket], max_tokens=9
        )
    if api == "responses":
        return client.responses.create(model="scripted", instructions=RULE, input=[ticket])
    rule = {"role": "system", "content": RULE}
    return client.chat.completions.create(model="scripted", messages=[rule, ticket])


async def main() -> None:
    waiting = iter(range(calls))

    async def work() -> None:
        for number in waiting:
            await ask(client, {"role": "user", "content": f"Ticket {number}"})

    async with connect() as client:
        await asyncio.gather(*(work() for _ in range(width)))


asyncio.run(main())
