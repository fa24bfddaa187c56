"""Files that options name, such as a corpus, uploaded through the browser or the API."""

import re
from typing import Any

from django.core.signing import Signer
from django.utils.crypto import constant_time_compare

from labapp.base.artifacts import holds, store
from labapp.datasets.table import check_size
from methods.core.errors import AssayError

NAME = re.compile(r"uploaded/(?P<sha>[0-9a-f]{64})-(?P<signature>[\w-]+)/[^/]+")


def _signature(sha: str) -> str:
    """Or a protocol could name any stored blob, such as the held-out cases of a run."""
    return Signer(salt="uploaded").signature(sha)[:22]


def keep(file: Any) -> str:
    """Gives the name by which a protocol reads it."""
    check_size(file.name, file.size)
    sha, plain = store.put(file.read(), holds.UPLOAD), re.sub(r"[^\w.-]", "_", file.name)
    return f"uploaded/{sha}-{_signature(sha)}/{plain}"


def let_go(written: str) -> None:
    """Once a data set has its rows, so that deleting that leaves nothing of them."""
    if found := NAME.fullmatch(written):
        holds.Hold(holds.UPLOAD, found["sha"]).release()


def read(written: str) -> bytes | None:
    """None if that is not the name of an upload."""
    found = NAME.fullmatch(written)
    if not found or not constant_time_compare(found["signature"], _signature(found["sha"])):
        return None
    try:
        return store.get(found["sha"])
    except AssayError:
        raise AssayError(f"{written.rpartition('/')[2]} is gone. Upload it again.") from None
