"""One attempt at a provider, over HTTP. Retrying is the caller's job."""

import asyncio
import json
import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from ssl import SSLContext
from types import SimpleNamespace
from typing import TYPE_CHECKING
from urllib.parse import urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

from labapp.catalog.models import LanguageModel
from labapp.journal.credentials import Credentials
from labapp.journal.outgoing import Outgoing
from methods.core.canonical import Json
from methods.core.wording import shorten
from methods.dialects.apis import DIALECTS, Dialect
from methods.dialects.failures import Failure, page_words, read_failure
from methods.dialects.spec import Generation

if TYPE_CHECKING:
    import aiohttp

TIMEOUTS_IN_A_STREAM = 30
"""A stream may last this many times the model's timeout, if it is never silent for one."""
HALF_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Response:
    document: Json = None
    """The body of a 200."""
    failure: Failure | None = None
    text: str = ""
    """As it came, but for any secret."""


class Provider:
    def __init__(self, model: LanguageModel, settings: Generation) -> None:
        self._model, self._dialect = model, DIALECTS["chat" if model.application else settings.api]
        self._extra_body = settings.extra_body
        self._credentials = Credentials(model)
        self._query = f"?{urlencode(query)}" if (query := self._credentials.query) else ""
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def send(self, call: Outgoing, seconds_left: float = math.inf) -> Response:
        import aiohttp  # Slow to load, and most commands call no model.

        model, body, loop = self._model, dict(call.sent), asyncio.get_running_loop()
        body = self._credentials.in_body(body, self._extra_body)
        dialect, usually = call.dialect or self._dialect, model.stream and call.dialect is not None
        if streams := usually if call.streams is None else call.streams:
            body["stream"] = True
            if call.dialect is DIALECTS["chat"] and model.preset.takes_stream_options:
                body["stream_options"] = {"include_usage": True}
        url = model.base_url.rstrip("/") + call.path if call.path else model.base_url
        self._session = self._session or _open_session(url)
        longest = min(seconds_left, model.timeout * (TIMEOUTS_IN_A_STREAM if streams else 1))
        end, attempt, raw = loop.time() + longest, SimpleNamespace(sent=False), bytearray()
        try:
            async with (
                asyncio.timeout(min(longest, model.timeout)) as deadline,
                # A redirect would be a call that the meter never sees, and take the key elsewhere.
                self._session.post(
                    url + self._query,
                    data=json.dumps(body).encode(),
                    headers={**call.headers, **self._credentials.headers(dialect)},
                    allow_redirects=False,
                    trace_request_ctx=attempt,
                ) as response,
            ):
                async for chunk in response.content.iter_any():
                    raw += chunk
                    if len(raw) > call.most_bytes:
                        size = f"it was still going after {call.most_bytes / 10**6:.0f} MB"
                        return Response(failure=Failure("oversized", size))
                    if streams and not deadline.expired():
                        deadline.reschedule(min(end, loop.time() + model.timeout))
        except (aiohttp.ClientError, OSError) as error:
            waited = longest if loop.time() >= end else model.timeout
            return Response(failure=_broken(error, attempt.sent, waited))
        text = self._credentials.hidden_in(raw.decode("utf-8-sig", "replace"), response.status)
        if not 200 <= response.status < 300:
            failure = read_failure(response.status, text)
            wait = retry_after(response.headers)
            return Response(None, failure if wait is None else replace(failure, wait=wait), text)
        return self._parse(dialect, text, streams and not text.lstrip().startswith("{"))

    def _parse(self, dialect: Dialect, text: str, is_stream: bool) -> Response:
        try:
            events = _events(text) if is_stream else None
            document = dialect.join_stream(events) if events else _loads(text)
            whole = self._credentials.hidden_in(json.dumps(document, ensure_ascii=False), 200)
            return Response(json.loads(HALF_CHARACTER.sub("\ufffd", whole)), text=text)
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            page = "" if is_stream or text.lstrip().startswith("{") else page_words(text)
            words = f"it is no JSON: {shorten(page, 200)}" if page else "its JSON is broken"
            return Response(failure=Failure("garbled", self._credentials.hidden_in(words, 500)))


def _open_session(url: str) -> "aiohttp.ClientSession":
    import aiohttp

    async def mark_sent(session: object, context: SimpleNamespace, event: object) -> None:
        context.trace_request_ctx.sent = True

    trace, place = aiohttp.TraceConfig(), urlsplit(url)
    trace.on_request_headers_sent.append(mark_sent)
    # Not aiohttp's trust_env, which looks again for each call and also sends what is in ~/.netrc.
    proxies = {} if proxy_bypass(place.netloc) else getproxies()
    proxy = proxies.get(place.scheme) or proxies.get("all")
    return aiohttp.ClientSession(
        proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
        connector=aiohttp.TCPConnector(
            limit=0, ssl=_certificates() if place.scheme == "https" else True
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        trace_configs=[trace],
    )


def _certificates() -> SSLContext:
    """The system's, or those that SSL_CERT_FILE or SSL_CERT_DIR names."""
    import httpx2

    return httpx2.create_ssl_context()


def _broken(error: Exception, sent: bool, waited: float) -> Failure:
    """An error's own text may hold the URL or the proxy's, and so a secret."""
    import aiohttp

    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        why = getattr(error.certificate_error, "verify_message", "")
        return Failure("certificate", why, sent=False)
    if sent and isinstance(error, TimeoutError):
        return Failure("timeout", f"no reply within {waited:.4g} s")
    if sent:
        return Failure("dropped", "the connection broke before the reply was whole")
    if isinstance(error, TimeoutError):
        why = f"no connection within {waited:.4g} s"
    elif isinstance(error, aiohttp.ClientHttpProxyError):
        why = f"the proxy answered HTTP {error.status}"
    elif isinstance(error, aiohttp.ClientSSLError):
        why = "it does not speak TLS there"
    elif isinstance(error, aiohttp.ClientConnectorDNSError):
        why = "no such host is known"
    else:
        number = getattr(error, "errno", None)
        why = os.strerror(number).lower() if number else "no connection was made"
    at_proxy = isinstance(error, aiohttp.ClientProxyConnectionError)
    return Failure("unreachable", f"{why} at the proxy" if at_proxy else why, sent=False)


def _loads(text: str) -> Json:
    return json.loads(text, parse_constant=str)


def _events(text: str) -> Iterator[Json]:
    """The JSON of each server-sent event."""
    for event in text.replace("\r\n", "\n").split("\n\n"):
        data = "\n".join(line[5:] for line in event.split("\n") if line.startswith("data:")).strip()
        if data and data != "[DONE]":
            yield _loads(data)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Retry-After, which is either seconds or a date, or the same in milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
