"""Django's admin, for what an operator registers."""

from labapp.web.admin import catalog, records, users

__all__ = ["catalog", "records", "users"]
