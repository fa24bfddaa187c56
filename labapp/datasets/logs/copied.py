"""A table of cases whose conversations were copied from a log, system prompts and all."""

import json
from dataclasses import replace

from labapp.datasets.conversations import written_turns
from labapp.datasets.logs.contexts import Contexts
from labapp.datasets.table import Row, Table
from methods.core.cases import normalise
from methods.core.errors import AssayError
from methods.core.rendering.turns import split_rules


def with_contexts(table: Table, messages: str, context: str, phrase: str) -> Table:
    """The table with its own columns, and what differs between its system turns under `context`.

    Only the rows whose system turn has the phrase are taken.
    """
    found: list[tuple[str, Row]] = []
    for row in table.rows:
        try:
            rules, turns = split_rules(written_turns(row.cells.get(messages, "")))
        except AssayError as error:
            raise AssayError(f"{table.name}, row {row.number}: {error.message}") from None
        if normalise(phrase) in normalise(prompt := "\n".join(rules)):
            cells = {**row.cells, messages: json.dumps(turns, ensure_ascii=False)}
            found.append((prompt, Row(row.number, cells) if rules else row))
    if not found:
        raise AssayError(f"{table.name} has no system turn with {phrase!r:.80}.")
    contexts = Contexts(table.name, (prompt for prompt, _ in found))

    def filled(prompt: str, row: Row) -> Row:
        texts = filter(None, [contexts.of(prompt), row.cells.get(context, "")])
        return Row(row.number, {**row.cells, context: "\n\n".join(texts)})

    columns = list(dict.fromkeys([*table.columns, context]))
    return replace(
        table,
        columns=columns if contexts else table.columns,
        rows=[filled(prompt, row) if contexts else row for prompt, row in found],
        notes=[*table.notes, *contexts.notes],
        is_log=True,
    )
