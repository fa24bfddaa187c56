"""What the new-run form saves on the way to a plan: models that are new, and a file of cases."""

import re
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User

from labapp.accounts.roles import may
from labapp.base.audit.models import logging_rules
from labapp.base.lookup import save_valid
from labapp.catalog.configuring import configure, known_model
from labapp.catalog.models import LanguageModel, listed_models
from labapp.datasets.reading import Reading
from labapp.datasets.versions import Source, add_version, dataset_name
from labapp.inboxes.versions import pinned
from labapp.protocols import uploaded
from labapp.protocols.schema import Data
from labapp.web.advice import for_a_page
from labapp.web.forms.documents import Document, at
from labapp.web.forms.run_fields import key_of
from methods.core.errors import AssayError
from methods.core.settings import validate
from methods.core.wording import suggest


def register_models(values: dict[str, Any], fields: Iterable[str], user: User) -> dict[str, str]:
    """Put each model's registered name in `values`. Gives what is wrong, by field."""
    problems = {}
    for name in fields:
        if key_of(name).startswith(("models.", "candidate.model")):
            written = filter(None, map(str.strip, values.get(name, "").split(",")))
            try:
                values[name] = ", ".join(_registered(each, user) for each in written)
            except AssayError as error:
                problems[name] = for_a_page(error.message)
    return problems


def _registered(written: str, user: User) -> str:
    """The name of a model that is typed as its name, or as PROVIDER/MODEL."""
    written = written.replace("\0", "")
    name = re.sub(r"[^\w.-]", "-", written.rpartition("/")[2])
    known = known_model(written) if "/" in written else {"name": written}
    if found := listed_models().filter(**known).first():
        return found.name
    if "/" not in written or not may(user, "administer"):
        names = list(listed_models().values_list("name", flat=True))
        other = "Write a new one with its provider, such as openai/gpt-6-luna."
        hints = [suggest(name, names)] if names else []
        hints.append(other if may(user, "administer") else "An admin can add one.")
        raise AssayError(f"No model is registered as {written!r}. {' '.join(hints)}")
    configure(model := LanguageModel(), {"name": name, **known})
    with logging_rules(user, LanguageModel.objects):
        save_valid(model)
    return model.name


def with_one_version(document: Document, user: User) -> Document:
    """An upload is saved as a data set. An inbox is pinned, or it would grow before the start."""
    if isinstance(name := at(document, ("data", "dataset")), str):
        return document | {"data": document["data"] | {"dataset": pinned(name)}}
    name = at(document, ("data", "file"))
    try:
        content = uploaded.read(name) if isinstance(name, str) else None
    except AssayError as error:
        raise AssayError(f"data.file: {error.message}") from None
    if content is None:
        return document
    data, filename = validate(Data, document["data"], "data"), name.rpartition("/")[2]
    assert data.split
    reading = Reading(**{key: getattr(data, key) for key in Reading.model_fields})
    try:
        source = Source(filename, content, reading)
        version = add_version(dataset_name("", filename), source, data.split, user)
    except AssayError as error:
        key = "data.columns.input" if "columns: {" in error.message else "data.file"
        raise AssayError(f"{key}: {error.message}") from None
    uploaded.let_go(name)
    used = {"file", "split", *Reading.model_fields}
    others = {key: value for key, value in document["data"].items() if key not in used}
    return document | {"data": {"dataset": str(version), **others}}
