from django.http import HttpRequest


class ReadOnly:
    """For the admin of a record that is frozen."""

    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission
