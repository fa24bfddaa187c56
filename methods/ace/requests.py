"""What the reflector and the curator are asked, and the shapes of their replies."""

import json
from dataclasses import dataclass
from typing import Literal

from methods.ace.block import playbook_file, with_rules
from methods.ace.curation import Curation, Reflection
from methods.ace.options import AceOptions
from methods.ace.playbook import Playbook, Section
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.chat import Request, Shape, system, user
from methods.core.structured import Structured
from methods.core.template import fill
from methods.core.wording import shorten

ROOM = 12_000
ONCE_THERE_ARE_BULLETS = "\n---\n"
"""In a prompt file, this starts the part that an empty playbook has no use for."""


class Lesson(Structured):
    error: str
    cause: str
    lesson: str


class Rule(Structured):
    when: str
    then: str


class Addition(Structured):
    op: Literal["add"]
    text: str
    section: Section


class Additions(Structured):
    operations: list[Addition]


@dataclass(frozen=True)
class Requests:
    """Offered an edit while there is nothing to edit, a small model makes up the bullet's id."""

    options: AceOptions
    baseline: Bundle

    def reflection(self, playbook: Playbook, attempt: dict[str, str]) -> Request:
        shape = Reflection if playbook.bullets else Lesson
        return self._request("reflector", playbook, attempt, Reflection, shape)

    def rule(self, playbook: Playbook, attempt: dict[str, str]) -> Request:
        return self._request("lean_reflector", playbook, attempt, Reflection, Rule)

    def curation(self, playbook: Playbook, reflections: list[Reflection]) -> Request:
        lessons = {
            "reflections": [r.model_dump(exclude={"helpful", "harmful"}) for r in reflections]
        }
        shape = Curation if playbook.bullets else Additions
        return self._request("curator", playbook, lessons, Curation, shape)

    def _request(
        self,
        prompt: str,
        playbook: Playbook,
        data: Json,
        read_as: type[Structured],
        asked_as: type[Structured],
    ) -> Request:
        # What changes least goes first, where a provider's prompt cache can reuse it.
        parts = self.options.prompts()[prompt].split(ONCE_THERE_ARE_BULLETS)
        values = {"task": self._task(), "playbook": str(playbook) or "(empty)"}
        brief = fill("".join(parts if playbook.bullets else parts[:1]).strip(), values)
        if "transcript" in data:
            brief += f"\n\n{self.options.prompt('transcript')}"
        schema = asked_as.shape().schema
        messages = [system(brief), user(json.dumps(data, ensure_ascii=False))]
        # Every form goes by one name, also in an API that has only the schema's title for it.
        return Request(messages, Shape(read_as.shape().name, schema | {"title": read_as.__name__}))

    def _task(self) -> str:
        bare = with_rules(self.baseline, Playbook())
        if len(bare.prompts) == 1:
            return shorten("\n\n".join(map(bare.text, bare.prompts)), ROOM)
        # Each file has an equal share of the room, so that a long one hides no other.
        room = ROOM // len(bare.prompts)
        files = (f'<file name="{p}">\n{shorten(bare.text(p), room)}\n</file>' for p in bare.prompts)
        where = f"The playbook is part of {playbook_file(bare)}, and only its reader will see it."
        return "\n\n".join([*files, where])
