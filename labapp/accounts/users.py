"""Making, finding and changing accounts. `by` is who acts, and None on the command line."""

import secrets

from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.db import transaction
from django.db.models import Q
from rest_framework.authtoken.models import Token

from labapp.accounts.roles import role_of
from labapp.base.audit.models import log, subject_of
from labapp.base.lookup import as_refusal, find, save_valid
from methods.core.errors import AssayError


@transaction.atomic
def add_user(
    name: str, role: str, password: str, by: User | None = None, is_active: bool = True
) -> User:
    user = User(username=name, is_active=is_active)
    _save_password(user, password)
    set_access(user, role, is_active, by)
    return user


@transaction.atomic
def set_password(user: User, password: str, by: User | None = None) -> None:
    _save_password(user, password)
    after_new_password(user, by)


def _save_password(user: User, password: str) -> None:
    with as_refusal():
        validate_password(password)
    user.set_password(password)
    save_valid(user)


def after_new_password(user: User, by: User | None) -> None:
    """Whoever knew the old one could have made the token."""
    log(by, "set a password", subject_of(user))
    revoke_token(user, by)


def random_password() -> str:
    return secrets.token_urlsafe(15)


def find_user(name: str) -> User:
    return find(User, "username", name, "assay user add")


def check_an_admin_stays(user: User) -> None:
    """Call it in the transaction that takes this user's rights away."""
    # Locked, or two admins could each demote the other.
    group = Group.objects.select_for_update().get(name="admin")
    admins = User.objects.filter(Q(groups=group) | Q(is_superuser=True), is_active=True)
    if set(admins) == {user}:
        raise AssayError(f"{user} is the last admin. Make another one first.", "conflict")


@transaction.atomic
def set_access(user: User, role: str | None, is_active: bool | None, by: User | None) -> None:
    """None leaves that part as it is."""
    if role not in (None, "admin") or is_active is False:
        check_an_admin_stays(user)
    stored = User.objects.get(pk=user.pk)
    if role and role != (old := role_of(stored)):
        user.groups.set([Group.objects.get(name=role)])
        user.is_staff, user.is_superuser = role == "admin", False
        user.save(update_fields=["is_staff", "is_superuser"])
        log(by, "set a role", subject_of(user), f"From {old} to {role}" if old else role)
    if is_active not in (None, stored.is_active):
        user.is_active = bool(is_active)
        user.save(update_fields=["is_active"])
        log(by, "reactivated" if is_active else "deactivated", subject_of(user))


def has_token(user: User) -> bool:
    return Token.objects.filter(user=user).exists()


def api_token(user: User, new: bool = False, by: User | None = None) -> str:
    if new:
        revoke_token(user, by)
    token, made = Token.objects.get_or_create(user=user)
    if made:
        log(by, "made a token", subject_of(user))
    return str(token.key)


def revoke_token(user: User, by: User | None) -> bool:
    """Whether there was one."""
    if revoked := Token.objects.filter(user=user).delete()[0]:
        log(by, "revoked a token", subject_of(user))
    return bool(revoked)
