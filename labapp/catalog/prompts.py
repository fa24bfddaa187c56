"""The likely prompts of a repository, as they are committed."""

import os
import re
from collections.abc import Sequence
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

MOST_FILES, LARGEST_FILE, PAGE = 1000, 300_000, 30
NOT_OWN = re.compile(
    r"(^|/)(tests?|__tests__|e2e|docs?|node_modules|vendor|dist|build|generated|locales?|i18n|[^/]+\.assay)/"
    r"|(^|/)test_|[._](test|spec|min|mock)\.|lock\."
)
DATA = re.compile(
    r"(?i)(^|/|_)(data(sets?)?|results?|outputs?|logs?|runs|fixtures|evals?|cassettes|messages)"
    r"([/_].*)?\.(json|ya?ml|txt)$"
)


@dataclass(frozen=True)
class LikelyPrompt:
    address: str
    opening: str
    variables: list[str]
    text: str


def likely_prompts(git: Git) -> list[LikelyPrompt]:
    return _at(git, git.head())


def matching(prompts: Sequence[LikelyPrompt], search: str) -> list[LikelyPrompt]:
    """Those with each of the words in their address or their text."""
    words = search.casefold().split()
    return [p for p in prompts if all(w in f"{p.address} {p.text}".casefold() for w in words)]


@lru_cache(16)
def _at(git: Git, commit: str) -> list[LikelyPrompt]:
    """The surest first, and of those the longest."""
    said = git.run("grep", "-zlIiE", "-e", SIGNS, commit, "--", fine=(0, 1))
    hinted = {hit.partition(":")[2] for hit in os.fsdecode(said).split("\0")}
    entries = {
        path: entry
        for path, entry in git.committed(commit, ()).items()
        if entry.mode in FILE_MODES and is_plain_path(path)
    }
    readable = (*CODECS, *SYNTAXES, *TEXT_SUFFIXES)
    paths = [
        path
        for path in entries
        if not NOT_OWN.search(path) and not DATA.search(path)
        if is_prompt_file(path) or (path in hinted and suffix_of(path) in readable)
    ]
    paths.sort(key=lambda path: not re.search("(?i)prompt|agent|llm|chat|skill", path))
    content = lru_cache(64)(lambda path: git.blob(entries[path].blob))

    def read(wanted: list[str]) -> dict[str, bytes]:
        return {path: content(path) for path in wanted if path in entries}

    found = []
    for path in paths[:MOST_FILES]:
        data = content(path)
        for address, weight in likely_entries(path, data) if len(data) <= LARGEST_FILE else ():
            with suppress(AssayError):
                bundle = bundle_of([address], read, UNSTATED, "There is no file {}.".format)
                text = one_line(" ".join(map(bundle.text, bundle.prompts)))
                variables = sorted(prompt_variables(bundle))
                found.append((weight, LikelyPrompt(address, shorten(text, 70), variables, text)))
    return [p for _, p in sorted(found, key=lambda each: (-each[0], -len(each[1].text)))]
