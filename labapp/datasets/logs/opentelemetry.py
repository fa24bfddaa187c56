"""OpenTelemetry's GenAI spans and events, as OTLP JSON or as the SDK prints them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from labapp.datasets.logs.calls import Call, first, mapping, unpacked
from methods.core.canonical import Json
from methods.core.records import Record

NESTING = ("resourcespans", "scopespans", "spans", "resourcelogs", "scopelogs", "logrecords")
NUMBERED = re.compile(r"(\d{1,6})\.(.+)")
MODEL_CALLS = ("chat", "generate_content", "text_completion")


def recognises(record: Record) -> bool:
    return bool(record.keys() & set(NESTING)) or "gen_ai." in str(record.get("attributes"))


def calls(record: Record) -> Iterator[Call]:
    record = {key.casefold().replace("_", ""): value for key, value in record.items()}
    for inner in unpacked(first(record, *NESTING)) or ():
        yield from calls(inner)
    known = _attributes(record)
    for event in unpacked(record.get("events")) or ():
        known = _attributes(event) | known
    turns = _turns(known, "gen_ai.input.messages", "gen_ai.prompt")
    # An agent's span repeats the turns of the calls inside it.
    if known.get("gen_ai.operation.name", "chat") not in MODEL_CALLS:
        return
    if turns or "gen_ai.request.model" in known:
        if rules := unpacked(known.get("gen_ai.system_instructions")):
            rules = [{"type": "text", "content": rules}] if isinstance(rules, str) else rules
            turns = [*_from_parts({"role": "system", "parts": rules}), *turns]
        replies = _turns(known, "gen_ai.output.messages", "gen_ai.completion")
        trace = record.get("traceid") or mapping(record.get("context")).get("trace_id")
        session = first(known, "gen_ai.conversation.id", "session.id") or trace or ""
        labels = {"name": record.get("name"), "model": known.get("gen_ai.request.model")}
        yield Call(turns, replies[:1] or None, str(session), labels)


def _attributes(record: Record) -> dict[str, Json]:
    listed = unpacked(record.get("attributes")) or {}
    return listed if isinstance(listed, dict) else _value({"kvlistValue": {"values": listed}})


def _value(typed: Mapping[str, Json]) -> Json:
    if "arrayValue" in typed:
        return [_value(each) for each in typed["arrayValue"].get("values", ())]
    if "kvlistValue" in typed:
        pairs = typed["kvlistValue"].get("values", ())
        return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs}
    return int(typed["intValue"]) if "intValue" in typed else next(iter(typed.values()), None)


def _turns(known: Mapping[str, Json], name: str, older_name: str) -> list[Json]:
    if isinstance(listed := unpacked(first(known, name, older_name)), list):
        return [turn for each in listed for turn in _from_parts(each)]
    role = "user" if older_name == "gen_ai.prompt" else "assistant"
    return [{"role": role} | _with_calls(turn) for turn in _numbered(known, f"{older_name}.")]


def _numbered(known: Mapping[str, Json], prefix: str) -> list[dict[str, Json]]:
    """From `gen_ai.prompt.0.role` and the like, as OpenLLMetry writes them."""
    found: dict[int, dict[str, Json]] = defaultdict(dict)
    for key, value in known.items():
        if key.startswith(prefix) and (place := NUMBERED.fullmatch(key, len(prefix))):
            found[int(place[1])][place[2]] = value
    return [found[number] for number in sorted(found)]


def _with_calls(turn: dict[str, Json]) -> dict[str, Json]:
    return turn | {"tool_calls": [*map(_tool_call, _numbered(turn, "tool_calls."))]}


def _tool_call(part: Json) -> Json:
    return {"id": part.get("id"), "function": part}


def _from_parts(turn: Json) -> Iterator[Json]:
    if "parts" not in turn:
        yield turn
        return
    said, made = [], []
    for part in turn["parts"]:
        match part.get("type"):
            case "tool_call_response":
                result = part.get("response", part.get("result"))
                yield {"role": "tool", "tool_call_id": part.get("id"), "content": result}
            case "tool_call":
                made.append(_tool_call(part))
            case "text":
                said.append({"type": "text", "text": part.get("content")})
            case "blob" | "uri" if part.get("modality") == "image":
                url = part.get("uri") or f"data:{part.get('mime_type')};base64,{part['content']}"
                said.append({"type": "image_url", "image_url": {"url": url}})
            case kind if kind != "reasoning":
                said.append(part)
    if said or made:
        yield {"role": turn["role"], "content": said, "tool_calls": made}
