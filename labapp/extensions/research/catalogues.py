"""What OpenAlex and Crossref are asked, and how their replies are read."""

import html
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from labapp.fields import storable
from methods.core.canonical import Json
from methods.core.wording import one_line

PAGE_SIZE = 10
"""A hundred pages of these stay within the 10,000 results that both serve without a cursor."""
AUTHORS = 3


@dataclass(frozen=True)
class Catalogue:
    parameters: Callable[[str, int], dict[str, str]]
    """For GET /works, from a query and a page that counts from 1."""
    read: Callable[[Json], tuple[Json, list[dict[str, Json]]]]
    """The number of matches, and the works of this page."""
    seconds_apart: float
    """Between requests, unless a reply's headers give another rate."""


def _at(document: Json, *path: str | int) -> Json:
    """Any field of a record may be missing or null."""
    for part in path:
        try:
            document = document[part]
        except (LookupError, TypeError):
            return None
    return document


def _text(value: Json, limit: int) -> str:
    """Without the JATS and HTML tags that publishers leave in titles and abstracts."""
    text = value[: 10 * limit] if isinstance(value, str) else ""
    plain = one_line(html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", " ", text)))
    return storable(plain[:limit])


def _work(doi: Json, title: Json, year: Json, authors: list[Json], abstract: Json) -> Json:
    return {
        "doi": _text(doi, 200).lower().removeprefix("https://doi.org/"),
        "title": _text(title, 300),
        "year": year if isinstance(year, int) else None,
        "authors": [name for author in authors[:AUTHORS] if (name := _text(author, 80))],
        "abstract": _text(abstract, 600),
    }


def _ask_openalex(query: str, page: int) -> dict[str, str]:
    # Its search reads these marks, and AND, OR and NOT in capitals, as operators.
    words = one_line(re.sub(r'["*?~|!()\\]', " ", query)).lower()
    fields = "doi,title,publication_year,authorships,abstract_inverted_index"
    return {"search": words, "page": str(page), "per_page": str(PAGE_SIZE), "select": fields}


def _read_openalex(reply: Json) -> tuple[Json, list[dict[str, Json]]]:
    works = []
    for item in reply["results"][:PAGE_SIZE]:
        places = item.get("abstract_inverted_index") or {}
        words = sorted((place, word) for word, found in places.items() for place in found)
        names = [_at(each, "author", "display_name") for each in item.get("authorships") or ()]
        abstract = " ".join(word for _, word in words)
        year = item.get("publication_year")
        works.append(_work(item.get("doi"), item.get("title"), year, names, abstract))
    return _at(reply, "meta", "count"), works


def _ask_crossref(query: str, page: int) -> dict[str, str]:
    return {
        "query.bibliographic": query,
        "rows": str(PAGE_SIZE),
        "offset": str((page - 1) * PAGE_SIZE),
        "select": "DOI,title,issued,author,abstract",
    }


def _read_crossref(reply: Json) -> tuple[Json, list[dict[str, Json]]]:
    works = []
    for item in reply["message"]["items"][:PAGE_SIZE]:
        names = [
            each.get("name") or " ".join(filter(None, [each.get("given"), each.get("family")]))
            for each in item.get("author") or ()
        ]
        title, year = _at(item, "title", 0), _at(item, "issued", "date-parts", 0, 0)
        works.append(_work(item.get("DOI"), title, year, names, item.get("abstract")))
    return _at(reply, "message", "total-results"), works


CATALOGUES: Mapping[str, Catalogue] = {
    "openalex": Catalogue(_ask_openalex, _read_openalex, seconds_apart=0.01),
    "crossref": Catalogue(_ask_crossref, _read_crossref, seconds_apart=1),
}
