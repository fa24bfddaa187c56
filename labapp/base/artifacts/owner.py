"""Which database a store belongs to. Any other would take all of its blobs for unused."""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from labapp.base.artifacts import store
from methods.core.errors import AssayError

FILE = "owner.json"


@dataclass(frozen=True)
class Owner:
    created: str
    """The microsecond of the database's first migration.

    It tells databases apart, whichever release made them, and a restored backup has the same.
    """
    kind: str
    moved_from: list[str] = field(default_factory=list)


def database_created() -> datetime | None:
    recorder = MigrationRecorder(connection)
    first = recorder.migration_qs.order_by("id").first() if recorder.has_table() else None
    return first.applied.astimezone(UTC) if first else None


def database_identity() -> str:
    """Empty for a database that has no tables yet."""
    return created.isoformat() if (created := database_created()) else ""


def read_owner() -> Owner | None:
    try:
        with default_storage.open(FILE) as file:
            return Owner(**json.loads(file.read()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):
        raise AssayError(
            f"{FILE} in {settings.ARTIFACTS} is damaged. Restore it from a backup, or delete it.",
            "conflict",
        ) from None


def take_store(moved_from: str = "") -> None:
    owner = Owner(database_identity(), connection.display_name, [moved_from] if moved_from else [])
    default_storage.save(FILE, ContentFile(json.dumps(asdict(owner)).encode()))


def owns_store() -> bool:
    """False while the store is nobody's. Raises if it is plainly another database's."""
    owner, identity = read_owner(), database_identity()
    if owner and owner.created == identity:
        return True
    if owner and identity in owner.moved_from:
        raise AssayError(
            f"This installation has moved to {owner.kind}. Set DATABASE_URL to that database.",
            "conflict",
        )
    if owner or not (identity or store.is_empty()):
        raise refusal(owner)
    return False


def refusal(owner: Owner | None = None) -> AssayError:
    other = f"a {owner.kind} database made on {owner.created[:10]}" if owner else "another database"
    remedy = (
        "Set DATABASE_URL as the rest of the installation has it, or restore its database."
        if connection.vendor == "sqlite"
        else "Correct or unset DATABASE_URL. To leave SQLite, unset it and run `assay move URL`."
    )
    return AssayError(
        f"The artifacts in {settings.ARTIFACTS} belong to {other}, and not to this "
        f"{connection.display_name} database. {remedy} A new installation needs an ASSAY_HOME and "
        "artifacts of its own.",
        "conflict",
    )
