from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from django.contrib.auth.models import User
from django.db import models, transaction

from labapp.fields import Text
from methods.core.errors import AssayError


def _refuse(*_: object, **__: object) -> NoReturn:
    raise AssayError("The audit log is append-only.", "forbidden")


class Entries(models.QuerySet["Entry"]):
    def update(self, **changes: object) -> NoReturn:
        _refuse()

    def delete(self) -> NoReturn:
        _refuse()

    def erase_details(self, except_of: Collection[str]) -> int:
        """The one change that the log allows. Who did what, and when, stays."""
        entries = self.exclude(action__in=except_of).exclude(detail="")
        return models.QuerySet.update(entries, detail="")


class Entry(models.Model):
    """One act. It names users and runs in plain text, so that it outlives them."""

    at = models.DateTimeField(auto_now_add=True)
    actor = models.CharField(max_length=150)
    action = models.CharField(max_length=20)
    subject = models.CharField(
        max_length=200, db_index=True, help_text="An id, or a kind and a name."
    )
    detail = Text(blank=True)

    objects = Entries.as_manager()

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "entries"

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.subject}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.pk:
            _refuse()
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse()


def log(user: User | None, action: str, subject: str, detail: str = "") -> None:
    actor = user.username if user else "command line"
    Entry.objects.create(actor=actor, action=action, subject=subject, detail=detail)


def subject_of(row: models.Model) -> str:
    return f"{row._meta.verbose_name} {row}"


@contextmanager
def logging_rules(user: User | None, rows: "models.Manager[Any]") -> Iterator[None]:
    """Log what the block does to the fields that the model lists as its `RULES`, such as a cap."""
    names = rows.model.RULES
    with transaction.atomic():
        before = rows.in_bulk()
        yield
        after = rows.in_bulk()
        for key, row in (before | after).items():
            if key not in after:
                log(user, "deleted", subject_of(row))
                continue
            for name in names:
                old, new = getattr(before.get(key) or rows.model(), name), getattr(row, name)
                if old != new:
                    detail = f"{name}, from {old} to {new}".replace("None", "none")
                    log(user, "changed", subject_of(row), detail)
