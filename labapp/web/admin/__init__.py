"""Django's admin, for what an operator registers."""

__all__ = ["catalog", "records", "users"]
