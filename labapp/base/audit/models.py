from typing import Any, NoReturn

from django.contrib.auth.models import User
from django.db import models

from labapp.fields import Text
from methods.core.errors import AssayError


def _refuse(*_: object, **__: object) -> NoReturn:
    raise AssayError("The audit log is append-only.", "forbidden")


class Entries(models.QuerySet["Entry"]):
    def update(self, **changes: object) -> NoReturn:
        _refuse()

    def delete(self) -> NoReturn:
        _refuse()


class Entry(models.Model):
    """One act. It names users and runs in plain text, so that it outlives them."""

    at = models.DateTimeField(auto_now_add=True)
    actor = models.CharField(max_length=150)
    action = models.CharField(max_length=20)
    subject = models.CharField(max_length=64, db_index=True, help_text="A run or a correction.")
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
