"""One attempt over HTTP: through the provider's own SDK, or straight to an application.

The SDKs retry nothing and follow no redirect here, since the meter would not see such a call.
"""

import asyncio
import json
import logging
import math
import os
import re
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from functools import cache
from importlib import import_module
from typing import Any

import aiohttp
import httpx2
import openai

from labapp.catalog.models import LanguageModel
from labapp.dialects.apis import DIALECTS, Dialect
from labapp.dialects.failures import Failure, page_words, read_failure
from labapp.dialects.spec import Generation
from labapp.providers.calls import HALF_CHARACTER, Outgoing, Response
from labapp.providers.credentials import Credentials
from labapp.providers.streams import join_stream
from methods.core.wording import shorten

TIMEOUTS_IN_A_STREAM = 30
"""A stream may last this many times the model's timeout, if it is never silent for one."""
CONNECTING_SHARE = 0.5
"""Of the timeout. A call that times out later than this has left, and is charged."""
SDK_HEADERS = re.compile(r"host|accept|content-.*|user-agent|anthropic-version|x-stainless-.*")
"""An SDK also adds keys and headers from its own variables, which are not for every host."""


@dataclass
class Attempt:
    headers: Mapping[str, str]
    bytes_left: int
    on_data: Callable[[], None]
    timeout: httpx2.Timeout


_attempt = ContextVar[Attempt]("attempt")
# It logs each URL, whose query may hold a key. A program's own requests are logged as before.
logging.getLogger("httpx2").addFilter(lambda _: not _attempt.get(None))


@cache
def _certificates(*named_by_variables: str | None) -> ssl.SSLContext:
    """Loading them takes longer than many calls do."""
    return httpx2.create_ssl_context()


class HttpClient(ABC):
    def __init__(self, model: LanguageModel, settings: Generation) -> None:
        self._model, self._settings = model, settings
        self._credentials = Credentials(model)
        self._certificates = _certificates(*map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))

    @abstractmethod
    async def _post(self, call: Outgoing, content: bytes, attempt: Attempt) -> httpx2.Response: ...

    @abstractmethod
    async def close(self) -> None: ...

    def _dialect(self, call: Outgoing) -> Dialect:
        return DIALECTS["chat"]

    async def _document(self, call: Outgoing, text: str, streams: bool) -> object:
        return json.loads(text)

    async def send(self, call: Outgoing, seconds_left: float = math.inf) -> Response:
        model, loop = self._model, asyncio.get_running_loop()
        body = self._credentials.in_body(dict(call.sent), self._settings.extra_body)
        usually = model.stream and call.dialect is not None
        if streams := usually if call.streams is None else call.streams:
            body["stream"] = True
            if call.dialect is DIALECTS["chat"] and model.preset.takes_stream_options:
                body["stream_options"] = {"include_usage": True}
        longest = min(seconds_left, model.timeout * (TIMEOUTS_IN_A_STREAM if streams else 1))
        end, first = loop.time() + longest, min(longest, model.timeout)

        def on_data() -> None:
            if streams and not deadline.expired():
                deadline.reschedule(min(end, loop.time() + model.timeout))

        headers = {**call.headers, **self._credentials.headers(self._dialect(call))}
        connecting = httpx2.Timeout(None, pool=first * CONNECTING_SHARE)
        token = _attempt.set(attempt := Attempt(headers, call.most_bytes, on_data, connecting))
        try:
            async with asyncio.timeout(first) as deadline:
                response = await self._post(call, json.dumps(body).encode(), attempt)
        except (httpx2.RequestError, aiohttp.ClientError, OSError) as error:
            waited = longest if loop.time() >= end else model.timeout
            return Response(failure=_broken(error, attempt, waited))
        finally:
            _attempt.reset(token)
        if attempt.bytes_left < 0:
            size = f"it was still going after {call.most_bytes / 10**6:.0f} MB"
            return Response(failure=Failure("oversized", size))
        return await self._read(call, response, streams)

    async def _read(self, call: Outgoing, response: httpx2.Response, streams: bool) -> Response:
        hidden_in, status = self._credentials.hidden_in, response.status_code
        text = hidden_in(response.content.decode("utf-8-sig", "replace"), status)
        if not response.is_success:
            failure, wait = read_failure(status, text), retry_after(response.headers)
            return Response(None, failure if wait is None else replace(failure, wait=wait), text)
        is_json = text.lstrip().startswith("{")
        try:
            document = await self._document(call, text, streams and not is_json)
            whole = hidden_in(json.dumps(document, ensure_ascii=False), 200)
            clean = HALF_CHARACTER.sub("\ufffd", whole)
            return Response(json.loads(clean, parse_constant=str), text=text)
        except (ValueError, RuntimeError, LookupError, TypeError, AttributeError):
            page = "" if streams or is_json else page_words(text)
            words = f"it is no JSON: {shorten(page, 200)}" if page else "its JSON is broken"
            return Response(failure=Failure("garbled", hidden_in(words, 500)))

    def _http(self, sdk: Any) -> httpx2.AsyncClient:
        http: httpx2.AsyncClient = sdk.DefaultAioHttpClient(
            verify=self._certificates,
            follow_redirects=False,
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=15),
            event_hooks={"request": [_set_headers], "response": [_limit_size]},
        )
        return http


class SdkClient(HttpClient):
    def __init__(self, model: LanguageModel, settings: Generation) -> None:
        super().__init__(model, settings)
        self._sdks: dict[str, Any] = {}
        self._sdk(DIALECTS[settings.api])  # Now, so that loading it is in no call's time.

    def _dialect(self, call: Outgoing) -> Dialect:
        """A program behind the gateway may use another API than the registered one."""
        return call.dialect or DIALECTS[self._settings.api]

    def _sdk(self, dialect: Dialect) -> Any:
        if dialect.sdk not in self._sdks:
            sdk = import_module(dialect.sdk)
            self._sdks[dialect.sdk] = sdk.AsyncClient(
                base_url=self._model.base_url,
                api_key="replaced by _set_headers",
                default_query=self._credentials.query,
                max_retries=0,
                http_client=self._http(sdk),
            )
        return self._sdks[dialect.sdk]

    async def _post(self, call: Outgoing, content: bytes, attempt: Attempt) -> httpx2.Response:
        dialect, options = self._dialect(call), {"timeout": attempt.timeout}
        client, sdk = self._sdk(dialect), import_module(dialect.sdk)
        url = self._model.base_url.rstrip("/") + call.path  # Whole, which spares parsing it twice.
        try:
            # Not `create`, whose typed arguments have no place for a provider's own fields.
            response: httpx2.Response = await client.post(
                url, cast_to=httpx2.Response, content=content, options=options
            )
        except sdk.APIStatusError as error:
            response = error.response
        except sdk.APIConnectionError as error:
            raise ConnectionError from error
        return response

    async def _document(self, call: Outgoing, text: str, streams: bool) -> object:
        if not streams:
            return json.loads(text)
        return await join_stream(self._dialect(call).api, text, self._sdk(self._dialect(call)))

    async def close(self) -> None:
        for client in self._sdks.values():
            await client.close()


class ApplicationClient(HttpClient):
    """Each call has a connection of its own, so that no cookie carries one case into the next."""

    async def _post(self, call: Outgoing, content: bytes, attempt: Attempt) -> httpx2.Response:
        url, query = self._model.base_url, self._credentials.query or None
        async with self._http(openai) as http:
            return await http.post(url, content=content, params=query, timeout=attempt.timeout)

    async def close(self) -> None:
        """It keeps no connection."""


async def _set_headers(request: httpx2.Request) -> None:
    for name in [name for name in request.headers if not SDK_HEADERS.fullmatch(name)]:
        del request.headers[name]
    # Uncompressed, so that the bytes that are counted are those that are kept.
    request.headers.update({"Accept-Encoding": "identity"})
    request.headers.update(_attempt.get().headers)


async def _limit_size(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = LimitedStream(response.stream, _attempt.get())


@dataclass
class LimitedStream(httpx2.AsyncByteStream):
    whole: httpx2.AsyncByteStream
    attempt: Attempt

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self.whole:
            self.attempt.bytes_left -= len(chunk)
            if self.attempt.bytes_left < 0:
                return
            self.attempt.on_data()
            yield chunk

    async def aclose(self) -> None:
        await self.whole.aclose()


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _broken(error: Exception, attempt: Attempt, waited: float) -> Failure:
    """An error's own text may hold the URL or the proxy's, and so a secret."""
    match next((each for each in _causes(error) if isinstance(each, aiohttp.ClientError)), error):
        case aiohttp.ClientConnectorCertificateError() as refused:
            why = getattr(refused.certificate_error, "verify_message", "")
            return Failure("certificate", why, sent=False)
        case aiohttp.ConnectionTimeoutError():
            why = f"no connection within {attempt.timeout.pool:.4g} s"
        case aiohttp.ClientHttpProxyError() as answer:
            why = f"the proxy answered HTTP {answer.status}"
        case aiohttp.ClientSSLError():
            why = "it does not speak TLS there"
        case aiohttp.ClientConnectorDNSError():
            why = "no such host is known"
        case aiohttp.ClientConnectorError() as failed:
            why = os.strerror(failed.errno).lower() if failed.errno else "no connection was made"
            if isinstance(failed, aiohttp.ClientProxyConnectionError):
                why += " at the proxy"
        case aiohttp.InvalidURL():
            why = "no connection was made"
        case TimeoutError():
            return Failure("timeout", f"no reply within {waited:.4g} s")
        case _:
            return Failure("dropped", "the connection broke before the reply was whole")
    return Failure("unreachable", why, sent=False)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Retry-After, which is either seconds or a date, or the same in milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
