"""Langfuse's exports of traces or observations, from its tables, its API or blob storage."""

from collections.abc import Iterator

from labapp.datasets.logs.calls import Call, first, mapping, metadata_labels, session_in, unpacked
from methods.core.canonical import Json
from methods.core.records import Record

OWN_KEYS = {"traceid", "trace_id", "projectid", "project_id", "bookmarked", "sessionid"}


def recognises(record: Record) -> bool:
    return "observations" in record or ("input" in record and bool(record.keys() & OWN_KEYS))


def calls(record: Record) -> Iterator[Call]:
    """A trace stands for its call only if it does not list its generations."""
    trace = mapping(record.get("trace")) or record
    listed = unpacked(record.get("observations") or trace.get("observations")) or ()
    inner = [each for each in listed if mapping(each).get("type") == "GENERATION"]
    for each in inner or [trace]:
        if each.get("type") not in (None, "", "GENERATION"):
            continue
        each = {key.casefold(): value for key, value in each.items()}
        session = session_in(each, trace) or first(each, "traceid", "trace_id") or ""
        labels = {
            "name": each.get("name"),
            "model": first(each, "model", "provided_model_name", "providedmodelname"),
            **metadata_labels(mapping(each.get("metadata"))),
        }
        yield Call(
            _request(unpacked(each.get("input"))), unpacked(each.get("output")), session, labels
        )


def _request(given: Json) -> Json:
    """Its LangChain integration lists the tools that were offered as turns."""
    if not isinstance(given, list):
        return given
    return [t for t in given if mapping(mapping(t).get("content")).get("type") != "function"]
