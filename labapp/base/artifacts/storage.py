from pathlib import Path
from typing import Any

from django.core.files.storage import FileSystemStorage

from labapp.base.files import write_atomically


class AtomicFolder(FileSystemStorage):
    """A folder in which a crash never leaves half a blob under the name of a whole one."""

    def __init__(self, place: str) -> None:
        super().__init__(place, allow_overwrite=True)

    def _save(self, name: str, content: Any) -> str:
        write_atomically(Path(self.path(name)), content.read())
        return name

    def rename(self, old: str, new: str) -> None:
        Path(self.path(old)).replace(self.path(new))
