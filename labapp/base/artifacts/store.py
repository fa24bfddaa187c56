"""Blobs and bundles by hash. Every read is checked."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from methods.core.bundle import Bundle
from methods.core.canonical import Json, canonical, sha256
from methods.core.errors import AssayError
from methods.core.wording import shorten

SHA256 = re.compile("[0-9a-f]{64}")
GRACE = timedelta(hours=1)
"""A blob is stored before the record that names it, so a new one is never taken for unused."""


def _name(sha: str) -> str:
    if not SHA256.fullmatch(sha):
        raise AssayError(f"{shorten(sha, 80)!r} is not the hash of an artifact.", "conflict")
    return f"{sha[:2]}/{sha}"


def get(sha: str) -> bytes:
    try:
        with default_storage.open(_name(sha)) as file:
            data: bytes = file.read()
    except FileNotFoundError:
        raise AssayError(f"Artifact {sha} is missing.", "conflict") from None
    if sha256(data) != sha:
        raise AssayError(f"Artifact {sha} has changed since it was stored.", "conflict")
    return data


def put(data: bytes) -> str:
    sha = sha256(data)
    with suppress(AssayError):
        get(sha)
        # An old one is written again, or it could be cleared before its new user is recorded.
        if age(sha) < GRACE / 2:
            return sha
    default_storage.save(_name(sha), ContentFile(data))
    return sha


def age(sha: str) -> timedelta:
    return timezone.now() - default_storage.get_modified_time(_name(sha))


def every_blob() -> Iterator[str]:
    """Other files in the same place are not Assay's, and are left out."""
    with suppress(FileNotFoundError):
        for folder in default_storage.listdir("")[0]:
            names = default_storage.listdir(folder)[1] if len(folder) == 2 else ()
            yield from (name for name in names if SHA256.fullmatch(name) and name[:2] == folder)


def size(sha: str) -> int:
    return default_storage.size(_name(sha))


def delete(sha: str) -> None:
    default_storage.delete(_name(sha))


def put_json(value: Json) -> str:
    return put(canonical(value).encode())


def get_json(sha: str) -> Json:
    return json.loads(get(sha))


def put_bundle(bundle: Bundle) -> str:
    for data in bundle.files.values():
        put(data)
    return put_json(bundle.listing)


def get_bundle(sha: str) -> Bundle:
    return Bundle.listed(get_json(sha), get)


def get_outline(sha: str) -> Bundle:
    """A bundle with each file's hash in place of its bytes, which an erased run no longer has."""
    return Bundle.listed(get_json(sha), str.encode)


def bundle_blobs(sha: str) -> set[str]:
    return {sha, *get_json(sha)["files"].values()}
