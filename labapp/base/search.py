"""What every search box means."""

import re

from django.db.models import Q

from labapp.fields import storable

MAX_WORDS = 20


def words_of(search: str) -> list[str]:
    return storable(search).split()[:MAX_WORDS]


def has_word(word: str, *columns: str) -> Q:
    # Not `icontains`, which on SQLite knows the cases of ASCII letters only.
    return Q(*((f"{column}__iregex", re.escape(word)) for column in columns), _connector=Q.OR)


def has_words(search: str, *columns: str) -> Q:
    """Each word is in one of the columns, in any order and any case."""
    return Q(*(has_word(word, *columns) for word in words_of(search)))
