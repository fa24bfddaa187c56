"""Making and finding accounts."""

import secrets

from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.db import transaction
from rest_framework.authtoken.models import Token

from labapp.base.lookup import as_refusal, find, save_valid


@transaction.atomic
def add_user(name: str, role: str, password: str) -> User:
    user = User(username=name)
    set_password(user, password)
    set_role(user, role)
    return user


def set_password(user: User, password: str) -> None:
    with as_refusal():
        validate_password(password)
    user.set_password(password)
    save_valid(user)


def random_password() -> str:
    return secrets.token_urlsafe(15)


def find_user(name: str) -> User:
    return find(User, "username", name, "assay user add")


def set_role(user: User, role: str) -> None:
    user.groups.set([Group.objects.get(name=role)])
    user.is_staff = role == "admin"
    user.save(update_fields=["is_staff"])


def api_token(user: User, new: bool = False) -> str:
    if new:
        Token.objects.filter(user=user).delete()
    return str(Token.objects.get_or_create(user=user)[0].key)
