"""A literature search, from the worker. An outage is a result, never an error."""

import asyncio
import json
import os
import re
import time
from collections.abc import Mapping
from functools import partial

import aiohttp
from django.conf import settings

from labapp.extensions.research.catalogues import CATALOGUES
from labapp.extensions.research.models import LiteratureService, literature_services
from labapp.journal.journal import Journal
from labapp.limits.shared_state import allow_next_start, book_start
from labapp.providers.client import retry_after
from methods.core.canonical import Json

ATTEMPTS = 3
REQUEST_SECONDS = 15
PATIENCE_SECONDS = 20
"""The longest wait for a turn. A service that asks for more counts as out."""
POLL_SECONDS = 0.1
LONGEST_REST_SECONDS = 86_400
MOST_BYTES = 8 * 2**20


class Outage(Exception):
    def __init__(self, why: str, retry: bool = False) -> None:
        super().__init__(why)
        self.retry = retry


async def search_literature(journal: Journal, query: str, page: int) -> Json:
    services = await journal.writer.call(literature_services)
    answers = await asyncio.gather(*(_search(journal, each, query, page) for each in services))
    journal.stop_signal.check()  # A wait that a pause cut short is no outage.
    reports: dict[str, Json] = {}
    works: dict[str, Json] = {}
    for service, (report, found) in zip(services, answers, strict=True):
        reports[service.name] = report
        for work in found:
            works.setdefault(work["doi"] or work["title"], {**work, "source": service.name})
    return {"services": reports, "works": list(works.values())}


async def _search(
    journal: Journal, service: LiteratureService, query: str, page: int
) -> tuple[Json, list[Json]]:
    for attempt in range(1, ATTEMPTS + 1):
        try:
            body = await _ask(journal, service, query, page)
            matches, works = CATALOGUES[service.name].read(json.loads(body))
            return {"matches": matches if isinstance(matches, int) else len(works)}, works
        except Outage as outage:
            if not outage.retry or attempt == ATTEMPTS:
                return {"outage": str(outage)}, []
            await journal.stop_signal.sleep(settings.FIRST_RETRY_SECONDS * 2 ** (attempt - 1))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return {"outage": "its reply was not a list of works"}, []
    raise AssertionError("unreachable")


async def _ask(journal: Journal, service: LiteratureService, query: str, page: int) -> bytes:
    catalogue = CATALOGUES[service.name]
    parameters, headers = _identify(service)
    await _wait_for_turn(journal, service)
    rest = catalogue.seconds_apart
    try:
        async with (
            aiohttp.ClientSession(headers=headers, trust_env=True) as session,
            session.get(
                f"{service.base_url.rstrip('/')}/works",
                params=catalogue.parameters(query, page) | parameters,
                timeout=aiohttp.ClientTimeout(total=REQUEST_SECONDS),
                allow_redirects=False,  # The key is for this host alone.
            ) as response,
        ):
            rest = _rest(response.headers, rest)
            if (status := response.status) != 200:
                # OpenAlex answers 403 to too many requests a second.
                raise Outage(f"HTTP {status}", retry=status in (403, 429) or status >= 500)
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise Outage(f"its reply was over {MOST_BYTES // 2**20} MB")
            return bytes(body)
    except TimeoutError:
        raise Outage(f"no reply within {REQUEST_SECONDS} s") from None
    except aiohttp.ClientError as error:
        # Its own message may hold the URL, and so the key.
        raise Outage(f"the connection failed ({type(error).__name__})", retry=True) from None
    finally:
        await journal.writer.call(lambda: allow_next_start(service.rate_limit, rest))


def _identify(service: LiteratureService) -> tuple[dict[str, str], dict[str, str]]:
    """The parameters and headers by which each service knows its callers."""
    key = os.environ.get(service.api_key_env, "").strip()
    if service.api_key_env and not key:
        raise Outage(f"its key variable {service.api_key_env} is not set on the worker")
    agent = {"User-Agent": "assay-lab"}
    if service.name == "openalex":
        return ({"api_key": key} if key else {}), agent
    token = {"Crossref-Plus-API-Token": f"Bearer {key}"} if key else {}
    return ({"mailto": service.contact} if service.contact else {}), agent | token


def _rest(headers: Mapping[str, str], usual: float) -> float:
    """How long to leave a service alone after this reply."""

    def number(name: str) -> float | None:
        found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)s?", headers.get(name, "").strip())
        return float(found[1]) if found else None

    # Crossref states a rate. OpenAlex states what is left of the day, and when that is renewed.
    limit, interval = number("X-Rate-Limit-Limit"), number("X-Rate-Limit-Interval")
    paced = interval / limit if limit and interval else usual
    renewed = number("X-RateLimit-Reset") if number("X-RateLimit-Remaining") == 0 else None
    return min(LONGEST_REST_SECONDS, max(paced, renewed or 0, retry_after(headers) or 0))


async def _wait_for_turn(journal: Journal, service: LiteratureService) -> None:
    """The installation sends one request at a time, so each books its whole length."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    book = partial(book_start, service.rate_limit, REQUEST_SECONDS + 1, only_now=True)
    while wait := await journal.writer.call(book):
        # A short wait may be for a request in flight, which is likely to end sooner.
        soonest = POLL_SECONDS if wait <= REQUEST_SECONDS + 1 else wait
        if time.monotonic() + soonest > deadline:
            raise Outage(f"its rate limit allows no request for {max(1, wait):.0f} s")
        await asyncio.sleep(min(wait, soonest))
