"""Artifacts in an S3 bucket. Its endpoint and credentials come from the usual AWS variables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.files.base import ContentFile

from methods.core.errors import AssayError

try:
    from botocore.exceptions import BotoCoreError, ClientError
    from storages.backends.s3 import S3Storage
except ImportError:
    raise AssayError(
        "ASSAY_ARTIFACTS names a bucket. In Assay's folder, run `uv tool install '.[s3]'`."
    ) from None

DENIED = ("403", "AccessDenied")
# A 403 is never taken for a missing object: an expired key would then look like lost evidence.
PERMISSIONS = (
    "Check the key, and allow it s3:GetObject, s3:PutObject and s3:DeleteObject on the objects, "
    "and s3:ListBucket on the bucket. Without the last, S3 answers 403 for every new object"
)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """So that a bucket that fails pauses a run, as a full disk does."""
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        said = f"The artifacts' bucket failed: {error}"
        if isinstance(error, ClientError) and error.response["Error"]["Code"] in DENIED:
            said += f". {PERMISSIONS}"
        raise OSError(said) from None


class Bucket(S3Storage):  # type: ignore[misc]
    def __init__(self, place: str) -> None:
        bucket, _, prefix = place.removeprefix("s3://").partition("/")
        super().__init__(bucket_name=bucket, location=prefix.strip("/"), file_overwrite=True)

    @_as_os_errors()
    def _open(self, name: str, mode: str = "rb") -> "ContentFile[bytes]":
        with super()._open(name, mode) as file:
            return ContentFile(file.read())

    @_as_os_errors()
    def _save(self, name: str, content: Any) -> str:
        return str(super()._save(name, content))

    @_as_os_errors()
    def rename(self, old: str, new: str) -> None:
        source = {"Bucket": self.bucket_name, "Key": self._normalize_name(old)}
        self.bucket.Object(self._normalize_name(new)).copy_from(CopySource=source)
        self.delete(old)

    # These need only their errors translated.
    delete = _as_os_errors()(S3Storage.delete)
    get_modified_time = _as_os_errors()(S3Storage.get_modified_time)
    listdir = _as_os_errors()(S3Storage.listdir)
    size = _as_os_errors()(S3Storage.size)
