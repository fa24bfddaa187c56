"""From a row's cells to the turns that are sent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from labapp.datasets.images import Images, listed_images
from labapp.datasets.turns import as_answer, parse_json, read_turns
from methods.core.canonical import Json, digest
from methods.core.cases import normalise
from methods.core.cells import as_json
from methods.core.chat import Message, Part, parts_of, text_of, user
from methods.core.conversation import last_question, split_rules
from methods.core.errors import AssayError
from methods.core.images import image_urls, with_urls
from methods.core.scoring.answers import entries_of
from methods.core.wording import count

CONVERSATION = re.compile(
    r"""\s*(\[\s*){1,2}\{(?=.*?("role"\s*:|["'](role|from)["']\s*:\s*["'](user|human)["']))""",
    re.DOTALL,
)
"""Turns as Chat Completions or ShareGPT has them. BFCL puts them in one more list."""
LIST_OF_TEXTS = re.compile(r"""\s*\[\s*["']""")
SHAREGPT_ROLES = {"observation": "tool"} | dict.fromkeys(
    ("gpt", "chatgpt", "bard", "bing"), "assistant"
)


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
    if not (re.match(r"\s*\[\s*\{", cell) or CONVERSATION.match(cell)):
        return [user(cell)]
    listed = parse_json(as_json(cell))
    if isinstance(listed[0], list):
        if len(listed) > 1:
            return [user(cell)]  # As a stored version has it. `check_answerable` refuses new ones.
        listed = listed[0]
    return read_turns([_from_sharegpt(turn) for turn in listed])


def _from_sharegpt(turn: Json) -> Json:
    if not isinstance(turn, dict) or "role" in turn or not turn.keys() >= {"from", "value"}:
        return turn
    speaker, said = str(turn["from"]).lower(), turn["value"]
    if speaker != "function_call":
        return {"role": SHAREGPT_ROLES.get(speaker, speaker), "content": said}
    called = parse_json(said) if isinstance(said, str) else said
    calls = called if isinstance(called, list) else [called]
    return {"role": "assistant", "tool_calls": [{"function": call} for call in calls]}


def check_answerable(column: str, cell: str) -> None:
    """Refuse a script of questions, in which each follows the model's own reply to the last."""
    if LIST_OF_TEXTS.match(cell) and entries_of(written := as_json(cell)) != [written]:
        problem = "a list of strings, which is no list of turns: it does not say who spoke"
    elif CONVERSATION.match(cell) and re.match(r"\s*\[\s*\[", cell):
        if len(parse_json(as_json(cell))) == 1:
            return
        problem = "several rounds of questions, without the replies between them"
    else:
        return
    raise AssayError(
        f"the column {column!r} holds {problem}. A case tests one reply. Give one question as "
        'the input, or the turns so far as [{"role": "user", "content": "…"}, …].'
    )


def _with_images(turns: list[Message], urls: Sequence[str]) -> list[Message]:
    """In the user's last turn and before its text, where models read them best."""
    if not urls:
        return turns
    if not turns or turns[-1]["role"] != "user":
        turns = [*turns, user("")]
    images: list[Part] = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    said = [part for part in parts_of(turns[-1]) if part != {"type": "text", "text": ""}]
    return [*turns[:-1], {**turns[-1], "content": [*images, *said]}]
