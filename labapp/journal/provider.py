"""One attempt at a provider, and what its outcome means. Retrying is the caller's job."""

import asyncio
import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from ssl import SSLContext

from labapp.catalog.models import LanguageModel
from methods.core.canonical import Json
from methods.core.chat import Flaw
from methods.core.errors import AssayError
from methods.core.wording import one_line, shorten

RETRIED = {408, 409, 425, 429}
TOO_LONG = re.compile(
    r"context[_ ](length|size|window)|prompt is too long|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
FILTERED = re.compile(r"content_filter|content_policy_violation")
HALF_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Response:
    document: Json = None
    """The body of a 200."""
    flaw: Flaw | None = None
    """A rejection that the bundle is to blame for."""
    error: str = ""
    rejected: bool = False
    """A 4xx: nothing was generated."""
    retry: bool = False
    retry_after: float | None = None
    crowded: bool = False
    """A 429, which is about every caller of the model."""


def read_key(model: LanguageModel) -> str:
    if not model.api_key_env:
        return ""
    key = os.environ.get(model.api_key_env, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        state = "holds characters that no key has" if key else "is not set"
        raise AssayError(f"{model.name} takes its key from {model.api_key_env}, which {state}.")
    return key


@cache
def _certificates() -> SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


class Provider:
    def __init__(self, model: LanguageModel) -> None:
        import httpx2
        import openai  # Slow to load, and most commands call no model.

        self._key, self._base_url = read_key(model), model.base_url
        self._headers = {"User-Agent": "Assay", "Content-Type": "application/json"}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"
        # The SDK's transport alone. Its upper layers cost as much as all of the journal, and their
        # retries, like redirects, would be calls that the meter never sees.
        self._client = openai.DefaultAioHttpClient(
            follow_redirects=False, timeout=None, verify=_certificates()
        )
        self._url = cache(httpx2.URL)

    async def close(self) -> None:
        await self._client.aclose()

    async def send(self, path: str, body: Mapping[str, Json], seconds: float) -> Response:
        import aiohttp
        import httpx2

        url = self._url(self._base_url.rstrip("/") + path if path else self._base_url)
        request = httpx2.Request("POST", url, headers=self._headers, content=json.dumps(body))
        try:
            # A client's own timeout is for each read, so a trickling reply would never meet it.
            async with asyncio.timeout(seconds):
                response = await self._client.send(request)
        except TimeoutError:
            return Response(error=f"no reply within {seconds:.3g} s", retry=True)
        except (httpx2.RequestError, aiohttp.ClientError, OSError) as error:
            cause = self.quote(str(error) or type(error).__name__)
            return Response(error=f"the connection failed ({cause})", retry=True)
        if not response.is_success:
            return self._refusal(response.status_code, response.text, response.headers)
        raw = response.content
        try:
            text = json.dumps(json.loads(raw, parse_constant=str), ensure_ascii=False)
        except (ValueError, RecursionError):
            page = self.quote(raw.decode(errors="replace"))
            return Response(error=f"the reply was not JSON: {page}", retry=True)
        return Response(json.loads(HALF_CHARACTER.sub("\ufffd", self._without_key(text))))

    def quote(self, text: str) -> str:
        """A provider's words, fit for a message: short, and without the key that some echo."""
        return shorten(one_line(text.replace(self._key, "[key]") if self._key else text), 400)

    def _without_key(self, text: str) -> str:
        # Local servers take placeholders such as "ollama", which an honest reply may contain.
        return text.replace(self._key, "[key]") if len(self._key) >= 16 else text

    def _refusal(self, status: int, text: str, headers: Mapping[str, str]) -> Response:
        error, rejected = f"HTTP {status}: {self.quote(text)}", status < 500
        if status == 413 or (status in (400, 422) and TOO_LONG.search(text)):
            return Response(flaw="too_long", error=error, rejected=True)
        if status == 400 and FILTERED.search(text):
            return Response(flaw="filtered", error=error, rejected=True)
        retry = (status in RETRIED or status >= 500) and "insufficient_quota" not in text
        return Response(
            error=error,
            rejected=rejected,
            retry=retry,
            retry_after=retry_after(headers),
            crowded=status == 429,
        )


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Retry-After, which is either seconds or a date."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
