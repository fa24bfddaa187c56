"""The laptop's half: calling operations on the server, through dropped connections."""

import inspect
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Any, Concatenate, TypeVar

import httpx2 as httpx
from pydantic_core import to_jsonable_python

from labapp.console.command import SERVER
from labapp.console.foreground import show_progress
from labapp.console.installation import Given, Installation, Result
from labapp.console.operations import acting, reading
from labapp.console.operations.caller import Caller
from labapp.console.output import EXIT_CODES, Unreachable, note
from labapp.console.remote.answering import Answering
from labapp.console.remote.messages import Reply, Request, result_type
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError

TOKEN = "ASSAY_TOKEN"
PATIENCE_SECONDS = 300
"""For a server that has answered once. One that never has is more likely misspelt."""
FIRST_ATTEMPTS = 3
POLL_SECONDS = 0.5
MOST_ROUNDS = 5000
FILES_IN_A_REQUEST = 50
BYTES_IN_A_REQUEST = 32 * 2**20
TIMEOUT = httpx.Timeout(600, connect=10)
PASSING = (502, 503, 504)
Read = TypeVar("Read")


class Remote(Installation):
    def __init__(self, address: str, sources: Sources, user: str | None = None) -> None:
        token = os.environ.get(TOKEN, "").strip()
        if not (token.isascii() and token.isprintable() and token):
            raise AssayError(f"{SERVER} is set, so set {TOKEN} to a token from {address}/account/.")
        self._address, self._sources, self._user = _checked(address), sources, user
        self._headers = {"Authorization": f"Token {token}"}
        self._http, self._has_answered = httpx.Client(timeout=TIMEOUT), False

    def call(
        self,
        operation: Callable[Concatenate[Caller, Given], Result],
        /,
        *args: Given.args,
        **kwargs: Given.kwargs,
    ) -> Result:
        bound = inspect.signature(operation).bind(None, *args, **kwargs)
        bound.apply_defaults()
        arguments = to_jsonable_python(dict(list(bound.arguments.items())[1:]))
        disk, key = Answering(self._sources, arguments), {"Idempotency-Key": secrets.token_hex(16)}
        for _ in range(MOST_ROUNDS):
            answers = list(disk.answers.values())
            body = Request(arguments=arguments, answers=answers, user=self._user)
            path, sent = f"api/commands/{operation.__name__}/", body.model_dump(mode="json")
            reply = self._request("POST", path, _as_reply, json=sent, headers=key)
            for read in reply.reads:
                disk.answer(read)
            for files in _in_batches([disk.data[sha] for sha in reply.hashes]):
                parts = [("file", ("file", data)) for data in files]
                self._request("POST", "api/commands/files/", httpx.Response.read, files=parts)
            if not (reply.reads or reply.hashes):
                result: Result = result_type(operation).validate_python(reply.result)
                return result
        raise AssayError(f"That needs more than {MOST_ROUNDS:,} files sent one by one. Use a zip.")

    def follow(self, run: str, interrupted: threading.Event) -> None:
        def progress() -> Iterator[tuple[str, float]]:
            is_pausing = False
            while (now := self.call(reading.progress, run)).is_active:
                yield now.doing, now.share
                time.sleep(POLL_SECONDS)
                if interrupted.is_set() and not is_pausing:
                    is_pausing = True
                    with suppress(AssayError):  # It has just finished.
                        self.call(acting.stop, run, "pause")

        try:
            show_progress(progress())
        except Unreachable:
            note(f"Run {run} goes on at the server. To follow it again: assay resume {run}")
            raise

    def resume(self, run: str, anyway: bool = False) -> bool:
        self.call(acting.queue_again, run, anyway)
        return True

    def export(self, run: str, file: IO[bytes]) -> None:
        def write(response: httpx.Response) -> None:
            file.seek(0)
            file.truncate()
            file.writelines(response.iter_bytes())

        self._request("GET", f"api/v1/runs/{self.call(reading.facts, run).id}/export/", write)

    def _request(
        self, method: str, path: str, read: Callable[[httpx.Response], Read], **parts: Any
    ) -> Read:
        """Every request may be repeated: a run's start has a key, and a review happens once."""
        parts["headers"] = self._headers | parts.get("headers", {})
        give_up, attempts = time.monotonic() + PATIENCE_SECONDS, 0
        while True:
            try:
                with self._http.stream(method, f"{self._address}/{path}", **parts) as response:
                    if response.status_code not in PASSING:
                        self._has_answered = True
                        if not response.is_success:
                            raise self._refusal(response, is_repeat=attempts > 0)
                        return read(response)
                    why = f"it answered {response.status_code}"
            except httpx.TransportError as error:
                why = str(error).rstrip(".") or type(error).__name__
            attempts += 1
            is_unknown = attempts >= FIRST_ATTEMPTS and not self._has_answered
            if is_unknown or time.monotonic() > give_up:
                raise Unreachable(f"{self._address} cannot be reached: {why}.")
            if attempts == FIRST_ATTEMPTS:
                note(f"{self._address} cannot be reached: {why}. Trying again.")
            time.sleep(min(0.1 * 2**attempts, 5))

    def _refusal(self, response: httpx.Response, is_repeat: bool) -> Exception:
        response.read()
        try:
            code, message = (response.json()[name] for name in ("code", "message"))
        except (ValueError, KeyError, TypeError):
            moved = f", and points to {to}" if (to := response.headers.get("Location")) else ""
            return AssayError(
                f"{self._address} answered {response.status_code}{moved}. Is {SERVER} the address "
                "of Assay's dashboard?"
            )
        if code == "not_signed_in":
            return AssayError(f"{self._address} refuses {TOKEN}. {message}", "forbidden")
        if code == "conflict" and is_repeat:
            message += " The connection had dropped, so the first attempt may have done it."
        if code in EXIT_CODES or code == "too_large":
            return AssayError(message, code if code in EXIT_CODES else "bad_input")
        return Unreachable(f"{self._address} failed. {message}")


def _checked(address: str) -> str:
    with suppress(httpx.InvalidURL):
        if (url := httpx.URL(address)).scheme in ("http", "https") and url.host:
            return address
    raise AssayError(f"{SERVER} is an address such as https://assay.example.com.")


def _as_reply(response: httpx.Response) -> Reply:
    try:
        return Reply.model_validate_json(response.read())
    except ValueError:
        raise AssayError(f"{response.url.host} is not Assay, or wants its own sign-in.") from None


def _in_batches(files: Sequence[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    for data in files:
        is_full = sum(map(len, [*batch, data])) > BYTES_IN_A_REQUEST
        if batch and (is_full or len(batch) == FILES_IN_A_REQUEST):
            yield batch
            batch = []
        batch.append(data)
    if batch:
        yield batch
