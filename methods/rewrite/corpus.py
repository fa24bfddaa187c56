"""A corpus in BEIR's JSONL, its relevance judgements, and the quality of a ranking."""

import io
import math
import re
from array import array
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from methods.core.canonical import sha256
from methods.core.errors import AssayError
from methods.core.records import Record, decode, read_record
from methods.core.wording import shorten
from methods.rewrite.fields import as_name, as_text

MAX_PASSAGES = 5_000_000
MAX_GRADE = 1000

Qrels = dict[str, dict[str, int]]
"""By query, the grade of each passage that is relevant to it."""
USUAL = ("mrr", "map", "ndcg@3", "recall@10", "recall@100")


class Corpus:
    """Keeps where each passage starts and reads its text when asked, so none is held twice."""

    def __init__(self, name: str, data: bytes) -> None:
        self._name, self._data = name, data
        self.sha256 = sha256(data)
        self._starts = array("q")
        self.positions: dict[str, int] = {}
        for place, start, record in json_lines(name, data):
            if "_id" not in record or "text" not in record:
                raise AssayError(f"{place}: a passage needs `_id` and `text`.")
            passage = as_name(place, "_id", record["_id"])
            if self.positions.setdefault(passage, len(self._starts)) != len(self._starts):
                raise AssayError(f"{place}: the _id {shorten(passage, 80)!r} is repeated.")
            _text(place, record)
            self._starts.append(start)
            if len(self._starts) > MAX_PASSAGES:
                raise AssayError(f"{name} has more than the limit of {MAX_PASSAGES:,} passages.")
        if not self.positions:
            raise AssayError(f"{name} has no passages.")
        self.ids = list(self.positions)
        self._starts.append(len(data))

    def text(self, position: int) -> str:
        line = self._data[self._starts[position] : self._starts[position + 1]]
        return _text(self._name, parse(self._name, line))

    def texts(self) -> Iterator[str]:
        return map(self.text, range(len(self.ids)))


def json_lines(name: str, data: bytes) -> Iterator[tuple[str, int, Record]]:
    """Each with its place and its offset in bytes. A corpus is too large to decode at once."""
    offset = 0
    for number, line in enumerate(io.BytesIO(data), 1):
        if line.removeprefix(BOM_UTF8).strip():
            place = f"{name}, line {number}"
            yield place, offset, parse(place, line)
        offset += len(line)


def parse(place: str, line: bytes) -> Record:
    return read_record(place, decode(place, line.strip()))


def _text(place: str, record: Record) -> str:
    title = as_text(place, "title", record.get("title") or "")
    return f"{title}\n{as_text(place, 'text', record['text'])}".strip()


def read_qrels(name: str, data: bytes) -> Qrels:
    """TREC's `query 0 passage grade`, or BEIR's `query-id corpus-id score` with its header."""
    grades: Qrels = defaultdict(dict)
    for number, line in enumerate(decode(name, data).splitlines(), 1):
        # BEIR's ids may hold spaces, which only its tabs tell apart.
        cells = [cell.strip() for cell in line.strip().split("\t")]
        cells = cells if len(cells) == 3 else line.split()
        if not cells or (not grades and cells[-1].casefold() == "score"):
            continue
        grade = _grade(cells[-1])
        if len(cells) not in (3, 4) or not all(cells) or grade is None:
            raise AssayError(
                f"{name}, line {number}: {shorten(line, 80)!r} is neither `query 0 passage grade` "
                f"nor `query passage grade`, with a whole grade of at most {MAX_GRADE}."
            )
        if grades[cells[0]].setdefault(cells[-2], grade) != grade:
            raise AssayError(f"{name}, line {number}: that passage already has another grade.")
    return {
        query: {passage: grade for passage, grade in judged.items() if grade > 0}
        for query, judged in grades.items()
    }


def _grade(cell: str) -> int | None:
    try:
        grade = float(cell)
    except ValueError:
        return None
    return int(grade) if grade.is_integer() and grade <= MAX_GRADE else None


def measure_name(written: str) -> str:
    name = written.strip().lower()
    if name == "recall" or not re.fullmatch(r"(mrr|map|ndcg|recall)(@[1-9][0-9]{0,3})?", name):
        raise ValueError("write mrr, map, ndcg, or one with a cut-off, such as ndcg@3 or recall@10")
    return name


def cutoff(name: str) -> int:
    return int(name.partition("@")[2] or 0)


def measure(
    names: Sequence[str], ranking: Sequence[str], relevant: Mapping[str, int]
) -> dict[str, float]:
    """As trec_eval defines them. Every passage in `relevant` has a grade above 0."""
    return {name: min(1.0, _measure(name, ranking, relevant)) for name in names}


def _measure(name: str, ranking: Sequence[str], relevant: Mapping[str, int]) -> float:
    depth = cutoff(name) or None
    grades = [relevant.get(passage, 0) for passage in ranking[:depth]]
    if not (ranks := [rank for rank, grade in enumerate(grades, 1) if grade]):
        return 0.0
    match name.partition("@")[0]:
        case "mrr":
            return 1 / ranks[0]
        case "map":
            return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(relevant)
        case "recall":
            return len(ranks) / len(relevant)
    return _gain(grades) / _gain(sorted(relevant.values(), reverse=True)[:depth])


def _gain(grades: Iterable[int]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades, 1))
