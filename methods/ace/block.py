"""A playbook in the user's prompt: a plain list of rules, with their counts in a file beside it."""

import re
from dataclasses import replace

from methods.ace.playbook import Playbook, parse_playbook
from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from methods.core.rendering.inserting import prose_prompts, with_block
from methods.core.wording import one_line

MARKER = "assay:playbook"
HEADING = "Apply each of these rules, even where you would have answered otherwise:"
"""Unannounced, the bullets look like notes, and a small model passes over them."""
CLOSING = "If no rule fits, answer as you would without them."
"""A small model would otherwise force a rule on inputs that it used to get right."""
RULE = r"\r?\n[-*] ([^\r\n]+(?:\r?\n[ \t]+\S[^\r\n]*)*)"
LIST = re.compile(
    rf"{re.escape(HEADING)}(?:\r?\n)?(?P<rules>(?:{RULE})+)"
    rf"(?:(?:\r?\n)+{re.escape(CLOSING)}(?![^\r\n]))?"
)
MARKED = re.compile(
    rf"<!-- {MARKER}(?: next=(?P<next>\d{{1,9}}))? -->(?:(?P<body>.*?)<!-- /{MARKER} -->)?",
    re.DOTALL,
)
"""Where the user wants the list. Earlier releases kept the whole playbook between such marks."""
NEXT = "# next="


def _block(text: str) -> re.Match[str] | None:
    return LIST.search(text) or MARKED.search(text)


def playbook_file(bundle: Bundle) -> str:
    """The prompt file with the list or the marker, or else the first that is plain text."""
    marked = [path for path in bundle.changeable if _block(bundle.text(path))]
    plain = prose_prompts(bundle)
    if not marked + plain:
        raise AssayError(
            f"ace needs a plain-text prompt file; it would break {bundle.changeable[0]}. "
            "Address a string inside it, as in FILE#NAME or FILE#/key."
        )
    return (marked + plain)[0]


def counts_file(bundle: Bundle) -> str:
    return f"{bundle.unsent}/playbook.txt"


def read_playbook(bundle: Bundle) -> Playbook:
    """The prompt has the last word, since a person may have edited its list."""
    path = playbook_file(bundle)
    block = _block(bundle.text(path))
    if block and block.re is MARKED:
        if block["next"] and block["body"] is None:
            raise AssayError(f"The playbook in {path} has lost its last line, <!-- /{MARKER} -->.")
        return parse_playbook(block["body"] or "", path, int(block["next"] or 1))
    written = bundle.text(counts_file(bundle))
    number = re.match(rf"{NEXT}(\d{{1,9}})", written)
    counted = parse_playbook(written, counts_file(bundle), int(number[1]) if number else 1)
    known = {_plain(bullet.text): bullet for bullet in counted.bullets}
    playbook = replace(counted, bullets=())
    for rule in map(one_line, re.findall(RULE, block["rules"]) if block else ()):
        if bullet := known.pop(_plain(rule), None):
            playbook = replace(playbook, bullets=(*playbook.bullets, bullet))
        else:
            playbook = playbook.add("others", rule)
    return playbook


def _plain(rule: str) -> str:
    """A template doubles the signs that it would otherwise act on."""
    return re.sub(r"([{}%$])\1+", r"\1", rule)


def with_rules(baseline: Bundle, playbook: Playbook) -> Bundle:
    """The baseline with its list replaced. Every byte outside the list stays."""
    if playbook.rules == read_playbook(baseline).rules:
        return baseline
    path = playbook_file(baseline)
    text = baseline.text(path)
    lines = "\n".join([HEADING, *(f"- {rule}" for rule in playbook.rules)])
    if CLOSING not in LIST.sub("", text, count=1):  # A person may have moved it.
        lines += f"\n\n{CLOSING}"
    if not (old := _block(text)):
        return with_block(baseline, path, lines)
    before, after = text[: old.start()], text[old.end() :]
    if not playbook.bullets:
        return baseline.with_text(path, before + after.lstrip("\r\n"))
    if after.strip() and not re.match(r"\r?\n\r?\n", after):  # Or the two would be one paragraph.
        lines += "\n" if after[0] in "\r\n" else "\n\n"
    newline = "\r\n" if "\r\n" in text else "\n"
    return baseline.with_text(path, before + lines.replace("\n", newline) + after)


def with_playbook(baseline: Bundle, playbook: Playbook) -> Bundle:
    """With the ids and counts too. By themselves they are no change."""
    if (bundle := with_rules(baseline, playbook)) is baseline:
        return baseline
    counts = f"{NEXT}{playbook.next_number}\n{playbook}\n"
    return bundle.with_files({counts_file(baseline): counts.encode()})
