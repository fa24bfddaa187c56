"""The marked block that holds a playbook inside the user's own prompt file."""

import re

from methods.ace.playbook import Playbook, parse_playbook
from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from methods.core.rendering.inserting import prose_prompts, with_block

MARKER = "assay:playbook"
HEADING = "# Rules. Apply each of them, even where you would have answered otherwise."
"""Unannounced, the bullets look like notes, and a small model passes over them."""
BLOCK = re.compile(
    rf"<!-- {MARKER}(?: next=(?P<next>\d{{1,9}}))? -->(?:(?P<body>.*?)<!-- /{MARKER} -->)?",
    re.DOTALL,
)


def playbook_file(bundle: Bundle) -> str:
    """The prompt file with the marker, or else the first that is plain text."""
    marked = [path for path in bundle.changeable if BLOCK.search(bundle.text(path))]
    plain = prose_prompts(bundle)
    if not marked + plain:
        raise AssayError(
            f"ace needs a plain-text prompt file; it would break {bundle.changeable[0]}. "
            "Address a string inside it, as in FILE#NAME or FILE#/key."
        )
    return (marked + plain)[0]


def read_playbook(bundle: Bundle) -> Playbook:
    path = playbook_file(bundle)
    block = BLOCK.search(bundle.text(path))
    if not block:
        return Playbook()
    if block["next"] and block["body"] is None:
        raise AssayError(f"The playbook in {path} has lost its last line, <!-- /{MARKER} -->.")
    return parse_playbook(block["body"] or "", path, int(block["next"] or 1))


def with_playbook(baseline: Bundle, playbook: Playbook) -> Bundle:
    """The baseline with its block replaced. Every byte outside the block stays."""
    if playbook.bullets == read_playbook(baseline).bullets:
        return baseline
    path = playbook_file(baseline)
    text = baseline.text(path)
    newline = "\r\n" if "\r\n" in text else "\n"
    body = f"{HEADING}\n{playbook}" if playbook.bullets else playbook
    lines = f"<!-- {MARKER} next={playbook.next_number} -->\n{body}\n<!-- /{MARKER} -->"
    if old := BLOCK.search(text):
        block = lines.replace("\n", newline)
        return baseline.with_text(path, text[: old.start()] + block + text[old.end() :])
    return with_block(baseline, path, lines)
