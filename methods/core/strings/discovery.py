"""Which strings of a file are likely to be prompts."""

import re
from collections.abc import Iterator
from contextlib import suppress

from methods.core.address import suffix_of
from methods.core.errors import AssayError
from methods.core.strings.codecs import CODECS, SYNTAXES, messages_at, parse, read_string

NAMES = "prompt|system|instruction|persona|backstory|goal"
OPENINGS = "You are |You're an? |Your (task|job|role) is "
SIGNS = f"{NAMES}|role|{OPENINGS}"
"""A file that has none of these, in any letter case, need not be parsed."""
TEXT_SUFFIXES = (".md", ".txt")
FEWEST_WORDS, MOST_TRIED = 3, 500


def is_prompt_file(path: str) -> bool:
    """By its path alone. Most Jinja files make pages or configuration."""
    suffix, said = suffix_of(path), path.lower()
    if suffix in (".prompty", ".prompt"):
        return True
    return suffix in (*SYNTAXES, *TEXT_SUFFIXES) and "prompt" in said and "readme" not in said


def likely_entries(path: str, data: bytes) -> Iterator[str]:
    """What `baseline.files` could name in this file. A string that Assay refuses is left out."""
    suffix, opens = suffix_of(path), re.compile(rf"\s*({OPENINGS})")
    text = data.decode(errors="replace")
    if is_prompt_file(path) or (suffix in (*SYNTAXES, *TEXT_SUFFIXES) and opens.match(text)):
        yield path
    elif suffix in CODECS:
        with suppress(AssayError):
            document = parse(path, data)
            joint, lists = document.separator, []
            for name in [n for n in document.names if n.endswith(f"{joint}0{joint}role")]:
                with suppress(AssayError):
                    address = f"{path}#{name.rsplit(joint, 2)[0]}"
                    turns = [read_string(each, data).text for each in messages_at(address, data)]
                    if any(len(turn.split()) >= FEWEST_WORDS for turn in turns):
                        lists.append(address + joint)
                        yield address.removesuffix("#")
            named = [n for n in document.names if re.search(f"(?i){NAMES}", n) or "prompt" in path]
            others = document.names if opens.search(text) else ()
            for name in list(dict.fromkeys([*named, *others]))[:MOST_TRIED]:
                if not (address := f"{path}#{name}").startswith(tuple(lists)):
                    with suppress(AssayError):
                        said = read_string(address, data).text
                        if len(said.split()) >= FEWEST_WORDS and (
                            name in named or opens.match(said)
                        ):
                            yield address
