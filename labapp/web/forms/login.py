from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone

from labapp.accounts.models import LoginAttempt

WINDOW_MINUTES = 10
TRIES_FOR_A_NAME = 5
TRIES_FROM_AN_ADDRESS = 50


def _address(request: HttpRequest) -> str:
    # The last is the one that the proxy added. A visitor can write any before it.
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()[:64]
    return forwarded if settings.BEHIND_PROXY and forwarded else request.META.get("REMOTE_ADDR", "")


class ThrottledLogin(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        username = self.cleaned_data.get("username", "")
        address = _address(self.request) if self.request else ""
        attempts = LoginAttempt.objects
        attempts.filter(at__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
        # Counted before the password is checked, so that guesses sent at once all count.
        attempt = attempts.create(username=username, address=address)
        if (
            attempts.filter(username=username).count() > TRIES_FOR_A_NAME
            or attempts.filter(address=address).count() > TRIES_FROM_AN_ADDRESS
        ):
            attempt.delete()
            raise ValidationError(
                f"Too many failed sign-ins. Try again in {WINDOW_MINUTES} minutes.", "throttled"
            )
        cleaned = super().clean()
        if self.get_user():
            attempts.filter(username=username).delete()
        return cleaned
