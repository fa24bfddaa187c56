"""A bundle's request: what its files' front matter sets, together with the protocol's `request`."""

import re
from functools import lru_cache

from pydantic import ValidationError

from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.rendering.prompt_files.dotprompt import read_dotprompt
from methods.core.rendering.prompt_files.header import Header
from methods.core.rendering.prompt_files.prompty import read_prompty
from methods.core.request_settings import RequestSettings
from methods.core.settings import read_yaml
from methods.core.strings.front_matter import inside_fences

WITHOUT_EFFECT = {"seed", "stream", "stream_options", "user", "store", "metadata"}
"""They do not make a reply better or worse. Each call has a seed of its own."""
LITERAL_KEY = re.compile(r"""(?i)\bapi_?key["']?\s*:\s*["']?[\w-]{20}""")


def header_of(bundle: Bundle, path: str) -> Header:
    """Of the file that holds this prompt. It is empty for a prompt of any other kind."""
    address = bundle.front_matter.get(path)
    return _read(address, bundle.text(address)) if address else Header()


@lru_cache(64)
def _read(address: str, text: str) -> Header:
    file = address.rpartition("#")[0]
    fields = read_yaml(inside_fences(text), f"The front matter of {file}") or {}
    try:
        if not isinstance(fields, dict):
            raise AssayError("it is not a mapping")
        return (read_prompty if file.lower().endswith(".prompty") else read_dotprompt)(fields)
    except AssayError as error:
        raise AssayError(f"In the front matter of {file}, {error.message}.") from None


def request_of(bundle: Bundle, stated: RequestSettings | None) -> RequestSettings | None:
    """Raises for a setting that cannot be sent, or that two places give different values."""
    own = stated.written() if stated else {}
    merged = dict(own)
    for path, address in bundle.front_matter.items():
        header = header_of(bundle, path)
        if LITERAL_KEY.search(bundle.text(address)):
            raise AssayError(
                f"{address} holds an API key, which Assay would store and show with the run. Read "
                "it from the environment instead."
            )
        if header.untested.get("tools") and not bundle.tools:
            raise AssayError(f"{address} names tools. Give their definitions as `baseline.tools`.")
        for name, written in header.settings.items():
            if (checked := _checked(name, written)) is None:
                if name not in own and name not in WITHOUT_EFFECT:
                    raise AssayError(_why_unsent(address, name))
            elif checked and merged.setdefault(name, checked[name]) != checked[name]:
                other = "the protocol's `request`" if name in own else "another prompt file"
                raise AssayError(
                    f"{address} and {other} give {name} different values. Leave it out of one."
                )
    return stated if merged == own else RequestSettings.model_validate(merged)


def untested_changes(baseline: Bundle, candidate: Bundle) -> list[str]:
    """A problem for each change to front matter that would ship, though no trial could show it."""
    problems = []
    for path, address in baseline.front_matter.items():
        old, new = (_untested(header_of(bundle, path)) for bundle in (baseline, candidate))
        problems += [
            f"{address} changes its {name}, which no trial would test"
            for name in sorted({*old, *new})
            if (old.get(name) or None) != (new.get(name) or None)
        ]
    return problems


def _untested(header: Header) -> dict[str, Json]:
    unsent = {k: value for k, value in header.settings.items() if _checked(k, value) is None}
    return {**header.untested, **unsent}


def _checked(name: str, written: Json) -> dict[str, Json] | None:
    """The setting as `request` has it, which is nothing for a default. None if it is unknown."""
    if (name, written) == ("n", 1):
        return {}
    if isinstance(written, str) and written.startswith("${"):
        return None  # Prompty takes it from the environment, or from another file.
    try:
        return RequestSettings.model_validate({name: written}).written()
    except ValidationError:
        return None


def _why_unsent(address: str, name: str) -> str:
    if name in RequestSettings.model_fields:
        return f"Assay cannot read {name} in {address}. Give its value under `request`."
    return (
        f"{address} sets {name}, which Assay cannot send, so a trial would differ from your "
        "application's call. Register your application as the target instead."
    )
