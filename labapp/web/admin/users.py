from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import UserChangeForm, UserCreationForm
from django.contrib.auth.models import Group, User
from django.http import HttpRequest
from rest_framework.authtoken import admin as token_admin

from labapp.accounts.roles import ROLES, role_of
from labapp.accounts.users import set_role


def role_field() -> forms.ChoiceField:
    return forms.ChoiceField(
        choices=[(role, role) for role in ROLES],
        help_text="Viewers read. Runners also start runs. Reviewers also approve and apply.",
    )


class NewUser(UserCreationForm):  # type: ignore[type-arg]
    role = role_field()


class ExistingUser(UserChangeForm):  # type: ignore[type-arg]
    role = role_field()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["role"] = role_of(self.instance)


admin.site.unregister([User, Group, token_admin.TokenProxy])  # type: ignore[attr-defined]


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    """One role in place of groups, permissions and flags."""

    form, add_form = ExistingUser, NewUser
    list_display = ["username", "role", "is_active", "last_login"]
    list_filter = ["groups", "is_active"]
    add_fieldsets = [(None, {"fields": ["username", "role", "password1", "password2"]})]
    fieldsets = [
        (None, {"fields": ["username", "password", "role", "is_active"]}),
        ("As the author of commits", {"fields": ["first_name", "last_name", "email"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("groups")

    def role(self, user: User) -> str:
        return ", ".join(group.name for group in user.groups.all())

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        set_role(form.instance, form.cleaned_data["role"])
