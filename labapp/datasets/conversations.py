"""From a row's cells to the turns that are sent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from labapp.datasets.images import Images, listed_images
from labapp.datasets.turns import as_answer, parse_json, read_turns
from methods.core.canonical import digest
from methods.core.cases import normalise
from methods.core.chat import Message, Part, parts_of, text_of, user
from methods.core.conversation import last_question, split_rules
from methods.core.errors import AssayError
from methods.core.images import image_urls, with_urls
from methods.core.wording import count


@dataclass
class Conversations:
    """Reads rows, keeps their images, and counts what it leaves out."""

    keep_system: bool = False
    images: Images = field(default_factory=Images)
    systems_dropped: int = 0
    replies_dropped: int = 0
    prompts_dropped: set[str] = field(default_factory=set)
    """The hashes of the different system turns that were left out."""

    def read(self, cell: Mapping[str, str], reply_is_expected: bool) -> tuple[list[Message], str]:
        """A row's turns, and the reply that closed them, if one did."""
        turns, reply = written_turns(cell.get("messages", "")), ""
        rules, others = split_rules(turns)
        if rules and not self.keep_system:
            turns = others
            self.systems_dropped += 1
            if prompt := normalise(" ".join(rules)):
                self.prompts_dropped.add(digest(prompt))
        asked = cell.get("input", "")
        # Many data sets repeat the user's question beside the conversation.
        repeated = asked == last_question(turns) or others[:1] == [user(asked)]
        if asked.strip() and not repeated:
            turns = read_turns([*turns, user(asked)])
        elif turns and turns[-1]["role"] == "assistant":
            reply = as_answer(turns.pop())
            self.replies_dropped += not reply_is_expected
        turns = _with_images(turns, listed_images(cell.get("image", "")))
        if not turns or not (
            text_of(turns[-1]["content"]).strip()
            or image_urls(turns[-1:])
            or "tool_call_id" in turns[-1]
        ):
            raise AssayError("the input is empty.")
        if turns[-1]["role"] not in ("user", "tool"):
            raise AssayError("the conversation must end with the user's turn or a tool's result.")
        return with_urls(turns, self.images.keep), reply

    def audit(self) -> list[str]:
        """Refuse a file whose cases lost their facts, or give the warnings for whoever brought it.

        A stored version is not audited again, so it reads as it did when it was saved.
        """
        if len(self.prompts_dropped) > 1:
            raise AssayError(
                f"The conversations have {len(self.prompts_dropped):,} different system turns. "
                "Leaving those out would lose what they say of each case, such as its documents. "
                "Read the file as a log, with `log: true` (`--log`, or “Is it a log?” on the "
                "upload page): what differs then becomes each case's context, and its answers "
                "stay. Or send each whole after the prompt, with `system_turns: keep`."
            )
        found = {
            "begin with a system turn, which is left out: the prompt takes its place. "
            "`system_turns: keep` sends it after the prompt": self.systems_dropped,
            "end with the assistant's reply, which is left out. To expect that reply, name the "
            "conversation's column as `expected`": self.replies_dropped,
        }
        return [f"{count(n, 'conversation')} {text}." for text, n in found.items() if n]


def written_turns(cell: str) -> list[Message]:
    if re.fullmatch(r"\s*(\[\s*\])?\s*", cell):
        return []
    return read_turns(parse_json(cell)) if re.match(r"\s*\[\s*\{", cell) else [user(cell)]


def _with_images(turns: list[Message], urls: Sequence[str]) -> list[Message]:
    """In the user's last turn and before its text, where models read them best."""
    if not urls:
        return turns
    if not turns or turns[-1]["role"] != "user":
        turns = [*turns, user("")]
    images: list[Part] = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    said = [part for part in parts_of(turns[-1]) if part != {"type": "text", "text": ""}]
    return [*turns[:-1], {**turns[-1], "content": [*images, *said]}]
