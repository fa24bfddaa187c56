"""Blobs and bundles by hash. Every read is checked."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from labapp.base.artifacts.holds import hold
from methods.core.bundle import Bundle
from methods.core.canonical import Json, canonical, sha256
from methods.core.errors import AssayError
from methods.core.wording import shorten

SHA256 = re.compile("[0-9a-f]{64}")
PARTIAL = re.compile(r"\.[0-9a-f]{16}\.partial")
EMPTY = sha256(b"")
ASIDE = ".aside"
"""Ends the name of a blob that is about to be deleted, unless someone turns out to need it."""


def _name(sha: str) -> str:
    if not SHA256.fullmatch(sha):
        raise AssayError(f"{shorten(sha, 80)!r} is not the hash of an artifact.", "conflict")
    return f"{sha[:2]}/{sha}"


def get(sha: str) -> bytes:
    # Its own name again at the end, since it may be put back between two attempts.
    for name in (_name(sha), _name(sha) + ASIDE, _name(sha)):
        with suppress(FileNotFoundError):
            if sha256(data := _read(name)) != sha:
                raise AssayError(f"Artifact {sha} has changed since it was stored.", "conflict")
            return data
    raise AssayError(f"Artifact {sha} is missing.", "conflict")


def _read(name: str) -> bytes:
    with default_storage.open(name) as file:
        data: bytes = file.read()
    return data


def put(data: bytes, holder: str = "") -> str:
    """Store a blob, and hold it until a record names it."""
    hold(sha := sha256(data), holder)
    with suppress(FileNotFoundError):
        if _read(_name(sha)) == data:
            return sha
    default_storage.save(_name(sha), ContentFile(data))
    return sha


def written_at(sha: str) -> datetime:
    return default_storage.get_modified_time(_name(sha))


def _files() -> Iterator[tuple[str, str]]:
    with suppress(FileNotFoundError):
        for folder in default_storage.listdir("")[0]:
            if re.fullmatch("[0-9a-f]{2}", folder):
                yield from ((folder, name) for name in default_storage.listdir(folder)[1])


def _hashes(ending: str) -> Iterator[str]:
    """Other files in the same place are not Assay's, and are left out."""
    for folder, name in _files():
        if SHA256.fullmatch(name[:64]) and (name[:2], name[64:]) == (folder, ending):
            yield name[:64]


def every_blob() -> Iterator[str]:
    return _hashes("")


def is_empty() -> bool:
    """But for the empty blob, which `assay doctor` writes."""
    return all(sha == EMPTY for sha in every_blob())


def quarantine(sha: str) -> int:
    """Gives its size."""
    size = default_storage.size(_name(sha))
    default_storage.rename(_name(sha), _name(sha) + ASIDE)  # type: ignore[attr-defined]
    return size


def quarantined() -> list[str]:
    return list(_hashes(ASIDE))


def put_back(sha: str) -> None:
    default_storage.rename(_name(sha) + ASIDE, _name(sha))  # type: ignore[attr-defined]


def delete_aside(sha: str) -> None:
    default_storage.delete(_name(sha) + ASIDE)


def delete_partial_files(older_than: timedelta) -> None:
    """What a process was writing when it was killed."""
    for path in [f"{folder}/{name}" for folder, name in _files() if PARTIAL.fullmatch(name)]:
        with suppress(FileNotFoundError):
            if timezone.now() - default_storage.get_modified_time(path) > older_than:
                default_storage.delete(path)


def put_json(value: Json, holder: str = "") -> str:
    return put(canonical(value).encode(), holder)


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
