"""What an agent changed, as a unified diff for judges and people."""

import difflib
from collections.abc import Callable, Iterator

from methods.core.workspace import Workspace

MAX_DIFFED_BYTES = 500_000
"""Matching lines takes more than linear time, so a larger file is only named."""


def changed_paths(before: Workspace, after: Workspace) -> list[str]:
    paths = before.files.keys() | after.files.keys()
    return sorted(path for path in paths if before.files.get(path) != after.files.get(path))


def write_patch(before: Workspace, after: Workspace, load: Callable[[str], bytes]) -> str:
    def lines() -> Iterator[str]:
        for path in changed_paths(before, after):
            old, new = (load(s.files[path]) if path in s.files else b"" for s in (before, after))
            source = f"a/{path}" if path in before.files else "/dev/null"
            target = f"b/{path}" if path in after.files else "/dev/null"
            if old == new or b"\0" in old + new or max(len(old), len(new)) > MAX_DIFFED_BYTES:
                yield f"Files {source} and {target} differ\n"
                continue
            for line in difflib.unified_diff(_lines(old), _lines(new), source, target):
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for path in sorted((before.executable ^ after.executable) & after.files.keys()):
            yield f"File b/{path} is {'now' if path in after.executable else 'not'} executable\n"

    return "".join(lines())


def _lines(data: bytes) -> list[str]:
    *whole, rest = data.decode(errors="replace").split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])
