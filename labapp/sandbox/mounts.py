"""Read-only mounts. A command names a pin, and the app that made the pin says where it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from django.db import connection
from django.utils.module_loading import import_string

from methods.core.canonical import Json
from methods.core.errors import AssayError

FINDERS = {
    "environment": "labapp.extensions.repository.hooks.find_mounts",
    "capabilities": "labapp.extensions.research.hooks.find_mounts",
}
"""Each takes its pin and a name, checks that what is installed still matches, and gives Mounts."""


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    programs: str = ""
    """A folder, as the sandbox sees it, to put at the front of PATH."""


def find_mounts(pins: Mapping[str, Json], named: str) -> list[Mount]:
    pin, _, name = named.partition("/")
    if pin not in pins or pin not in FINDERS:
        raise AssayError(f"This protocol has pinned no {pin}.")
    try:
        return list(import_string(FINDERS[pin])(pins[pin], name))
    finally:
        connection.close()  # This runs on a pool's thread, which nothing else tidies.
