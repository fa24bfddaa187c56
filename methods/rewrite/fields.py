"""Checking the fields of a conversation or a passage."""

from methods.core.canonical import Json
from methods.core.errors import AssayError


def as_text(place: str, field: str, value: Json) -> str:
    if not isinstance(value, str):
        raise AssayError(f"{place}: {field} must be text.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise AssayError(f"{place}: a \\u escape in {field} holds half of a character.") from None
    return value


def as_name(place: str, field: str, value: Json) -> str:
    """An id, which files write as text or as a whole number."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) not in (str, int) or not str(value).strip():
        raise AssayError(f"{place}: {field} must be a name or a whole number.")
    return as_text(place, field, str(value)).strip()
