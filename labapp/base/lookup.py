"""Finding and saving things: what every search box means, and Django's errors put as Assay's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models
from django.db.models import Q

from labapp.fields import storable
from methods.core.errors import AssayError
from methods.core.wording import suggest

Row = TypeVar("Row", bound=models.Model)
MAX_WORDS = 20


def find(model: type[Row], field: str, name: str, how_to_add: str) -> Row:
    rows = model._default_manager.all()
    if row := rows.filter(**{field: storable(name)}).first():
        return row
    names = list(rows.values_list(field, flat=True))
    hint = suggest(name, names) if names else f"Add one with `{how_to_add}`, or in the browser."
    raise AssayError(f"There is no {model._meta.verbose_name} named {name!r}. {hint}", "not_found")


@contextmanager
def as_refusal() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        by_field = error.update_error_dict({})
        said = (
            message if field == NON_FIELD_ERRORS else f"{field}: {message}"
            for field, errors in by_field.items()
            for message in ValidationError(errors).messages
        )
        raise AssayError(" ".join(said)) from None


def save_valid(row: Row) -> Row:
    with as_refusal():
        row.full_clean()
    row.save()
    return row


def words_of(search: str) -> list[str]:
    return storable(search).split()[:MAX_WORDS]


def has_word(word: str, *columns: str) -> Q:
    # Not `icontains`, which on SQLite knows the cases of ASCII letters only.
    return Q(*((f"{column}__iregex", re.escape(word)) for column in columns), _connector=Q.OR)


def has_words(search: str, *columns: str) -> Q:
    """Each word is in one of the columns, in any order and any case."""
    return Q(*(has_word(word, *columns) for word in words_of(search)))
