"""Holds on blobs that are stored, but that no record names yet. A held blob is never cleared.

A hold is an empty file in the store, so every host sees it, and making one needs no database.
Its holder is the run that is being worked on, or else the thread that stores the blob.
"""

import secrets
import threading
import weakref
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.signals import request_finished
from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from labapp.base.process import current_run

FOLDER = "holds"
THREAD = "thread-"
UPLOAD = "upload"
"""Holds a file that was uploaded for a protocol, until a run names it."""
LIFETIME = timedelta(hours=1)
"""Of a hold that is not a run's. It matters only when the holder never releases it."""


@dataclass(frozen=True)
class Hold:
    holder: str
    sha: str

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.holder}.{self.sha}"

    @property
    def is_of_a_run(self) -> bool:
        return self.holder != UPLOAD and not self.holder.startswith(THREAD)

    def has_expired(self) -> bool:
        try:
            return timezone.now() - default_storage.get_modified_time(self.path) > LIFETIME
        except OSError:  # Released since it was listed.
            return False

    def release(self) -> None:
        with suppress(OSError):  # It is then left to expire.
            default_storage.delete(self.path)


class _ThreadHolds:
    """Released at the latest when their thread or process ends."""

    def __init__(self) -> None:
        self.holder, self.holds = THREAD + secrets.token_hex(8), set[Hold]()
        self.release = weakref.finalize(self, _release_all, self.holds)


_thread = threading.local()


def _release_all(holds: Collection[Hold]) -> None:
    for each in holds:
        each.release()


def hold(sha: str, holder: str = "") -> None:
    if holder or current_run.get() != "-":
        new = Hold(holder or current_run.get(), sha)
    else:
        if not hasattr(_thread, "own"):
            _thread.own = _ThreadHolds()
        _thread.own.holds.add(new := Hold(_thread.own.holder, sha))
    default_storage.save(new.path, ContentFile(b""))


def every_hold() -> Iterator[Hold]:
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(FOLDER)[1]:
            holder, _, sha = name.partition(".")
            if holder and len(sha) == 64:
                yield Hold(holder, sha)


@receiver(request_finished)
def _release_own(**_: object) -> None:
    if own := vars(_thread).pop("own", None):
        own.release()


def release_on_commit(uploads: Collection[str] = ()) -> None:
    """Call this on writing the record that names what this thread has stored."""

    def release() -> None:
        _release_own()
        if uploads:
            _release_all([c for c in every_hold() if c.holder == UPLOAD and c.sha in uploads])

    transaction.on_commit(release, robust=True)


def release_run_on_commit(run_id: str) -> None:
    transaction.on_commit(
        lambda: _release_all([each for each in every_hold() if each.holder == run_id]), robust=True
    )
