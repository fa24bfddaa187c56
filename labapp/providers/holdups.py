"""Why a run's calls are not being sent for now, and until when."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from django.utils import timezone
from pydantic import BaseModel


class Holdup(BaseModel, frozen=True):
    on: Literal["rate_limit", "provider"]
    why: str
    until: datetime
    """The time of the next try."""

    @property
    def is_over(self) -> bool:
        return self.until <= timezone.now()

    def __str__(self) -> str:
        if self.is_over:
            return f"{self.why}. It is trying again now."
        return f"{self.why}. The next try is at {timezone.localtime(self.until):%H:%M:%S %Z}."


def in_seconds(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


def foremost(holdups: Iterable[Holdup | None]) -> Holdup | None:
    """The first that still holds, or else one whose try is under way."""
    return min(filter(None, holdups), key=lambda each: each.is_over, default=None)
