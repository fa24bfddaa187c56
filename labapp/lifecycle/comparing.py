"""Turning any protocol into the test of one written candidate."""

from collections.abc import Mapping

from labapp.lifecycle.drafting import as_yaml
from labapp.protocols.schema import parse_protocol
from methods.core.canonical import Json
from methods.core.settings import choose, read_yaml, validate
from methods.registry import METHODS, WRITTEN_METHOD


def as_comparison(source: str, candidate: Mapping[str, Json] | None, **changes: Json) -> str:
    """The same baseline, cases, scorer and rule, without the method's options and models."""
    protocol, document = parse_protocol(source), read_yaml(source, "The protocol")
    method = validate(choose(METHODS, protocol.method, "method"), protocol.options, "options")
    if not protocol.task and (task := method.default_task()):
        document["task"] = task.model_dump(mode="json", exclude_defaults=True) | {"name": task.name}
    own = method.roles() - {"target", "optimizer"}
    document["models"] = {role: name for role, name in protocol.models.items() if role not in own}
    document |= {"method": WRITTEN_METHOD, "options": None, "candidate": candidate, **changes}
    return as_yaml({key: value for key, value in document.items() if value is not None})
