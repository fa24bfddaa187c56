"""The images that a table names, read once and kept by their hash."""

import base64
import binascii
import re
from collections.abc import Callable, Mapping

from labapp.datasets.archive import plain_path
from labapp.datasets.table import check_size
from labapp.datasets.turns import parse_json
from methods.core.cells import as_json
from methods.core.errors import AssayError
from methods.core.images import image_name, media_type

MAX_IMAGE_BYTES = 20 * 2**20
MAX_TOTAL_BYTES = 2**30
NAMES_AN_IMAGE = re.compile(
    r"""(?i)[\s["]*(data:image/|(?!'?https?:)[^"\n]{1,500}\.(png|jpe?g|gif|webp)\s*("|'[],\s]|$))"""
)


def listed_images(cell: str) -> list[str]:
    """A cell has none, one, or a list of them."""
    cell = as_json(cell)
    listed = parse_json(cell) if re.match(r'\s*\[\s*["\]]', cell) else [cell]
    return [text for each in listed if (text := str(each).strip())]


class Images:
    def __init__(
        self,
        read_file: Callable[[str], bytes] | None = None,
        packed: Mapping[str, bytes] | None = None,
    ) -> None:
        """A path is looked for in the table's own zip if it has one, and else with `read_file`."""
        self.files: dict[str, bytes] = {}
        self.by_path: dict[str, bytes] = {}
        """Those that `read_file` gave."""
        self._read_file, self._packed = read_file, packed
        self._names: dict[str, str] = {}
        self._size = 0

    def keep(self, written: str) -> str:
        """From a path or a data URL to the image's name."""
        if written not in self._names:
            data = self._read(written)
            what = "the image" if written.startswith("data:") else written
            check_size(what, len(data), MAX_IMAGE_BYTES)
            if not media_type(data):
                raise AssayError(f"{what} is not a PNG, JPEG, GIF or WebP file.")
            self._size += len(data)
            check_size("the images' total", self._size, MAX_TOTAL_BYTES)
            self._names[written] = image_name(data)
            self.files[self._names[written]] = data
        return self._names[written]

    def _read(self, written: str) -> bytes:
        if inline := re.match(r"data:[^,]{0,100};base64,", written):
            try:
                return base64.b64decode("".join(written[inline.end() :].split()), validate=True)
            except (binascii.Error, ValueError):
                raise AssayError("the image's data URL is not valid base64.") from None
        if re.match(r"(?i)https?:", written):
            raise AssayError("an image at a web address could change. Give a file or a data URL.")
        path = plain_path(written)
        if self._packed:
            if path not in self._packed:
                raise AssayError(f"there is no image {written!r:.200}, from the table's folder.")
            return self._packed[path]
        if not self._read_file:
            raise AssayError(
                "an uploaded file cannot name an image by its path. Upload a zip of the table "
                "with its images, or give data URLs."
            )
        return self.by_path.setdefault(path, self._read_file(written))
