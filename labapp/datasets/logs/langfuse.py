"""Langfuse's exports of traces or observations, from its tables, its API or blob storage."""

import re
from collections.abc import Iterator

from labapp.datasets.logs.attributes import flattened
from labapp.datasets.logs.calls import Call, first, mapping, metadata_labels, session_in, unpacked
from methods.core.records import Record

OWN_KEYS = {"traceid", "trace_id", "projectid", "project_id", "bookmarked", "sessionid"}
LOOP = re.compile(r"\bai\.(generate|stream)(Text|Object)$")
"""Vercel's AI SDK logs a whole loop of calls as a generation, and then each call in it."""


def recognises(record: Record) -> bool:
    return "observations" in record or ("input" in record and bool(record.keys() & OWN_KEYS))


def calls(record: Record) -> Iterator[Call]:
    """A trace stands for its call only if it does not list its generations."""
    trace = mapping(record.get("trace")) or record
    listed = unpacked(record.get("observations") or trace.get("observations")) or ()
    inner = [each for each in listed if mapping(each).get("type") == "GENERATION"]
    for each in inner or [trace]:
        if each.get("type") not in (None, "", "GENERATION") or _is_loop(each):
            continue
        each = {key.casefold(): value for key, value in each.items()}
        session = session_in(each, trace) or first(each, "traceid", "trace_id") or ""
        metadata = mapping(each.get("metadata"))
        labels = {
            "name": each.get("name"),
            "model": first(each, "model", "provided_model_name", "providedmodelname"),
            **metadata_labels(metadata),
        }
        reply = unpacked(each.get("output"))
        if reply is None and each.get("type"):
            reply = ""  # A generation's input is what was sent, and never holds its reply.
        attributes = flattened(mapping(metadata.get("attributes")))
        yield Call(unpacked(each.get("input")), reply, session, labels, attributes)


def _is_loop(observation: Record) -> bool:
    return bool(observation.get("type") and LOOP.search(str(observation.get("name"))))
