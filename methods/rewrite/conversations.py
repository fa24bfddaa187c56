"""Conversations, as QReCC records or as chat messages, cut into turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

from methods.core.canonical import Json, digest
from methods.core.chat import Message
from methods.core.errors import AssayError
from methods.core.records import JSON_LINES, Record, decode, read_records
from methods.core.wording import first_few
from methods.rewrite.fields import as_name, as_text

History = Sequence[Sequence[str]]
"""What was said before a question, as pairs of a role and a text."""

SPEAKERS = ("user", "assistant")
UNHEARD = ("system", "developer", "tool", "function")
HUMAN_REWRITES = ("Truth_rewrite", "Rewrite", "rewrite")
HUMAN_FIELDS = (*HUMAN_REWRITES, "Truth_answer", "Answer", "answer")
QRECC_FIELDS = ("Conversation_no", "Turn_no", "Question")
MAX_MESSAGES = 500
"""Each turn carries its history, so the work on a conversation grows with its length squared."""


@dataclass(frozen=True)
class Turn:
    source: str
    conversation: str
    number: int
    question: str
    history: History
    fields: Record
    """All that the file says of this turn, the human rewrite included."""
    origin: str
    own_id: str = ""

    @property
    def is_first(self) -> bool:
        return self.number <= 1 and not self.history

    @property
    def group(self) -> str:
        return f"{self.source}_{self.conversation}" if self.source else self.conversation

    @property
    def id(self) -> str:
        return f"{self.group}_{self.number}"

    @property
    def key(self) -> str:
        """What a recorded rewrite must match."""
        return digest([self.source, self.conversation, self.number, self.question, self.history])

    @property
    def human_rewrite(self) -> str:
        field = next((name for name in HUMAN_REWRITES if self.fields.get(name)), None)
        return as_text(self.origin, field, self.fields[field]).strip() if field else ""


def read_conversations(name: str, data: bytes) -> Iterator[tuple[str, Record]]:
    if not name.lower().endswith((".json", *JSON_LINES)):
        raise AssayError(f"{name}: conversations are read from .json or .jsonl files.")
    records = read_records(name, decode(name, data), record_keys=("messages", "Question"))
    return ((place, record) for _, place, record in records)


def read_turns(name: str, data: bytes) -> list[Turn]:
    turns: list[Turn] = []
    for position, (place, record) in enumerate(read_conversations(name, data), 1):
        is_chat = "messages" in record
        turns += _chat_turns(place, position, record) if is_chat else [_qrecc_turn(place, record)]
    if not turns:
        raise AssayError(f"{name} has no questions.")
    return turns


def read_history(place: str, said: Sequence[Message] | Sequence[str]) -> History:
    """From chat messages, or from questions and answers in turn."""
    if not isinstance(said, list | tuple):
        raise AssayError(f"{place}: the conversation so far must be a list.")
    if all(isinstance(each, str) for each in said):
        texts = (as_text(place, "the context", text) for text in said)
        return list(zip(cycle(SPEAKERS), texts))
    return [(role, text) for role, text, _ in _spoken(place, said) if text.strip()]


def _qrecc_turn(place: str, record: Record) -> Turn:
    context = "Context" if record.get("NewContext") is None else "NewContext"
    if missing := [field for field in (*QRECC_FIELDS, context) if record.get(field) is None]:
        raise AssayError(
            f"{place} has no `messages`, and as a QReCC record it lacks {first_few(missing)}. "
            f"Its fields are: {first_few(list(record), 20)}."
        )
    number = as_name(place, "Turn_no", record["Turn_no"])
    if not number.isdecimal() or len(number) > 9:
        raise AssayError(f"{place}: Turn_no must be a whole number.")
    question = as_text(place, "Question", record["Question"])
    if not question.strip():
        raise AssayError(f"{place}: the Question is empty.")
    return Turn(
        source=_optional_name(place, record, "Conversation_source"),
        conversation=as_name(place, "Conversation_no", record["Conversation_no"]),
        number=int(number),
        question=question,
        history=read_history(place, record[context]),
        fields=record,
        origin=place,
        own_id=_optional_name(place, record, "id"),
    )


def _chat_turns(place: str, position: int, record: Record) -> list[Turn]:
    messages = record["messages"]
    if not isinstance(messages, list) or len(messages) > MAX_MESSAGES:
        raise AssayError(f"{place}: `messages` must be a list of at most {MAX_MESSAGES}.")
    own_id = _optional_name(place, record, "id")
    shared_id = _optional_name(place, record, "conversation_id")
    spoken = list(_spoken(place, messages))
    asked = [index for index, (role, _, _) in enumerate(spoken) if role == "user"]
    if not asked:
        raise AssayError(f"{place}: `messages` holds no question from the user.")
    turns = []
    for number, index in enumerate(asked, 1):
        _, question, message = spoken[index]
        is_last = number == len(asked)
        said = [(role, text) for role, text, _ in spoken[:index] if text.strip()]
        turn = Turn(
            source="",
            conversation=shared_id or own_id or str(position),
            number=number,
            question=question,
            # A greeting that comes before any question gives a rewriter nothing to resolve.
            history=said if number > 1 else [],
            fields={**record, **message} if is_last else message,
            origin=f"{place}, turn {number}",
            own_id=_optional_name(place, message, "id") or (own_id if is_last else ""),
        )
        turns.append(turn)
    # A record with an id of its own within a conversation is a log's row for one question.
    turns = turns[-1:] if own_id and shared_id else turns
    # A message with no text, such as a picture, keeps its number so that the qrels stay in step.
    return [turn for turn in turns if turn.question.strip()]


def _spoken(place: str, messages: Sequence[Json]) -> Iterator[tuple[str, str, Record]]:
    for number, message in enumerate(messages, 1):
        role = message.get("role") if isinstance(message, dict) else None
        if role not in (*SPEAKERS, *UNHEARD):
            raise AssayError(f"{place}: message {number} needs a `role` such as user or assistant.")
        if role in SPEAKERS:
            yield role, _content(place, message.get("content")), message


def _content(place: str, content: Json) -> str:
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(as_text(place, "a message's text", part) for part in parts if part)
    return "" if content is None else as_text(place, "a message's content", content)


def _optional_name(place: str, record: Record, field: str) -> str:
    return "" if record.get(field) in (None, "") else as_name(place, field, record[field])
