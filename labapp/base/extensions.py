"""Extensions: Django apps, found through entry points, that bring a method's or a task's pages.

One may have `templates`, `urls`, commands, an `api` module with `ENDPOINTS`, and a `hooks` module
with tables that lower layers read.
"""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any

EXTENSIONS = sorted(point.module for point in entry_points(group="assay.extensions"))


def modules_named(name: str) -> list[str]:
    return [f"{app}.{name}" for app in EXTENSIONS if find_spec(f"{app}.{name}")]


@cache
def hooks(table: str) -> dict[str, Any]:
    """That table of every extension, as one. Each place that reads one says what it holds."""
    modules = map(import_module, modules_named("hooks"))
    return {name: hook for each in modules for name, hook in getattr(each, table, {}).items()}
