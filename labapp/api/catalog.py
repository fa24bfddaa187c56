"""What the admin pages manage: repositories and users."""

from django.contrib.auth.models import User
from django.db import transaction
from rest_framework import viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.accounts.roles import role_of
from labapp.accounts.users import add_user, set_password, set_role
from labapp.api import serializers as shapes
from labapp.api.base import Endpoint, valid
from labapp.catalog.models import Repository


class Registered(Endpoint):
    needs = {"*": "administer"}
    lookup_field = "name"
    lookup_value_regex = "[^/]+"


class Repositories(viewsets.ModelViewSet[Repository], Registered):
    queryset = Repository.objects.all()
    serializer_class = shapes.RepositoryObject


def _account(user: User) -> dict[str, object]:
    return {"username": user.username, "role": role_of(user), "is_active": user.is_active}


class Users(Registered):
    queryset = User.objects.order_by("username")
    serializer_class = shapes.Account
    lookup_field = "username"

    def list(self, request: Request) -> Response:
        users = self.paginate_queryset(self.get_queryset()) or ()
        return self.get_paginated_response([_account(user) for user in users])

    def create(self, request: Request) -> Response:
        given = valid(shapes.Account, request)
        return Response(
            _account(add_user(given["username"], given["role"], given["password"])), 201
        )

    @transaction.atomic
    def partial_update(self, request: Request, username: str) -> Response:
        user, given = self.get_object(), shapes.Account(data=request.data, partial=True)
        given.is_valid(raise_exception=True)
        changes = given.validated_data
        user.is_active = changes.get("is_active", user.is_active)
        user.save()
        if "password" in changes:
            set_password(user, changes["password"])
        if "role" in changes:
            set_role(user, changes["role"])
        return Response(_account(user))
