"""A zip of images, with or without a table that names them."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from labapp.datasets.table import Row, Table, check_size, check_unpacked, collect
from methods.core.errors import AssayError
from methods.core.scoring.words import composed
from methods.core.wording import count, first_few

ZIP = ".zip"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
NO_LABELS = {"", "images", "train", "val", "valid", "validation", "dev", "test", "heldout"}
"""Names of folders that do not say what their images show."""
NAME_IS_UTF8 = 0x800


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def is_hidden(path: str) -> bool:
    parts = set(PurePosixPath(path).parts) - {".."}
    return any(part.startswith(".") or part == "__MACOSX" for part in parts)


def pack(name: str, files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes, and so the same version."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path in sorted(files):
            archive.writestr(zipfile.ZipInfo(path), files[path])
    check_size(name, packed.tell())
    return packed.getvalue()


def unpack(name: str, data: bytes) -> dict[str, bytes]:
    """Each file by its path. Nothing is written to disk."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            check_unpacked(name, sum(member.file_size for member in members), len(data))
            # Other methods unpack a whole block at once, whatever size the member claims.
            if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise AssayError(f"{name} is not packed with Deflate, the usual method.")
            return {_path(m): archive.open(m).read(m.file_size) for m in members}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise AssayError(f"{name} is not a readable zip file: {error}.") from None


def _path(member: zipfile.ZipInfo) -> str:
    path = member.filename
    if not member.flag_bits & NAME_IS_UTF8:
        try:  # macOS writes UTF-8 without saying so.
            path = path.encode("cp437").decode()
        except UnicodeError:
            path = member.filename
    return plain_path(path)


def plain_path(written: str) -> str:
    """One spelling for `./a/b.png` and `a\\b.png`, however an accent is encoded."""
    return posixpath.normpath(composed(written).replace("\\", "/"))


def table_among(name: str, paths: Collection[str], suffixes: tuple[str, ...]) -> str | None:
    tables = [path for path in paths if path.lower().endswith(suffixes) and not is_hidden(path)]
    if len(tables) > 1:
        raise AssayError(f"{name} holds several tables: {first_few(tables)}. Leave one in it.")
    return next(iter(tables), None)


def images_beside(table: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """By their paths from the table's folder."""
    folder = posixpath.dirname(table)
    return {
        posixpath.relpath(f"/{path}", f"/{folder}") if folder else path: data
        for path, data in files.items()
        if path != table
    }


def image_table(name: str, files: Mapping[str, bytes]) -> Table:
    """A case for each image. Where they are sorted into folders, the folder is the answer."""
    paths = sorted(path for path in files if is_image(path) and not is_hidden(path))
    if not paths:
        raise AssayError(f"{name} holds no table, and no PNG, JPEG, GIF or WebP file.")
    folders = [PurePosixPath(path).parent.name for path in paths]
    is_labelled = len(set(folders)) > 1 and not NO_LABELS & {f.lower() for f in folders}
    rows = [
        Row(number, {"image": path, "expected": folder if is_labelled else ""})
        for number, (path, folder) in enumerate(zip(paths, folders, strict=True), 1)
    ]
    answers = "Each expects its folder's name" if is_labelled else "They have no expected answers"
    note = f"{name} holds no table, so it is read as {count(len(rows), 'image')}. {answers}."
    images = {path: files[path] for path in paths}
    return Table(name, ["image", "expected"], collect(name, rows), [note], files=images)
