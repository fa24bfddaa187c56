"""The likely prompts of a repository, as they are committed."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from labapp.catalog.git import FILE_MODES, Git
from methods.core.address import suffix_of
from methods.core.bundle import is_plain_path
from methods.core.errors import AssayError
from methods.core.rendering.prompt import prompt_variables
from methods.core.strings.bundles import UNSTATED, bundle_of
from methods.core.strings.codecs import CODECS, SYNTAXES
from methods.core.strings.discovery import SIGNS, TEXT_SUFFIXES, is_prompt_file, likely_entries
from methods.core.wording import one_line, shorten

MOST_FILES, MOST_LISTED, LARGEST_FILE = 200, 30, 200_000
NOT_OWN = re.compile(
    r"(^|/)(tests?|__tests__|docs?|node_modules|vendor|dist|build|locales?|[^/]+\.assay)/"
    r"|(^|/)test_|[._](test|spec|min)\.|lock\."
)


@dataclass(frozen=True)
class LikelyPrompt:
    address: str
    opening: str
    variables: list[str]


def likely_prompts(git: Git) -> list[LikelyPrompt]:
    return _at(git, git.head())


def _described(address: str, files: dict[str, bytes]) -> tuple[LikelyPrompt, int]:
    """With its length."""
    bundle = bundle_of([address], lambda _: files, UNSTATED, "There is no file {}.".format)
    text = one_line(" ".join(map(bundle.text, bundle.prompts)))
    return LikelyPrompt(address, shorten(text, 70), sorted(prompt_variables(bundle))), len(text)


@lru_cache(16)
def _at(git: Git, commit: str) -> list[LikelyPrompt]:
    """The longest first, since a short string is more often a label or a message."""
    said = git.run("grep", "-zlIiE", "-e", SIGNS, commit, "--", fine=(0, 1))
    hinted = {hit.partition(":")[2] for hit in os.fsdecode(said).split("\0")}
    entries = git.committed(commit, ())
    paths = [
        path
        for path, entry in entries.items()
        if entry.mode in FILE_MODES and is_plain_path(path) and not NOT_OWN.search(path)
        if suffix_of(path) in (*CODECS, *SYNTAXES, *TEXT_SUFFIXES)
        if path in hinted or is_prompt_file(path)
    ]
    paths.sort(key=lambda path: not re.search("(?i)prompt|agent|llm|chat", path))
    found = []
    for path in paths[:MOST_FILES]:
        data = git.blob(entries[path].blob)
        for address in likely_entries(path, data) if len(data) <= LARGEST_FILE else ():
            with suppress(AssayError):
                found.append(_described(address, {path: data}))
    return [prompt for prompt, _ in sorted(found, key=lambda each: -each[1])[:MOST_LISTED]]
