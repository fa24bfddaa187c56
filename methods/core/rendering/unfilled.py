"""Finding what a prompt leaves unfilled, which a model would otherwise get in silence."""

import json
from collections.abc import Iterator, Sequence

from jinja2 import nodes

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.rendering.templates.jinja import SANDBOX
from methods.core.rendering.templates.template import Template, templates_of
from methods.core.strings.fields import FIELD
from methods.core.template import variable_name
from methods.core.wording import first_few


def unfilled(bundle: Bundle, cases: Sequence[Case]) -> Iterator[str]:
    """A warning for each variable that no case and no setting gives a value."""
    for template in templates_of(bundle):
        fields = dict.fromkeys(found[0] for found in FIELD.finditer(template.text))
        if template.form.syntax == "plain" and fields:
            yield (
                f"Nothing fills {first_few(list(fields))} in {template.path}, so it is sent as it "
                "is. If your application fills it, say how with baseline.template."
            )
        plain = [[name] for name in sorted(template.variables - {"input", "context"})]
        for name, *keys in (*plain, *_printed_fields(template)):
            if not any(_has(case.variables.get(variable_name(name)), keys) for case in cases):
                yield f"No case has a value for {'.'.join([name, *keys])} in {template.path}."


def _printed_fields(template: Template) -> Iterator[list[str]]:
    """Such as `user.name`, which Jinja prints as nothing when it is missing."""
    if template.form.syntax not in ("jinja", "prompty"):
        return
    for output in SANDBOX.parse(template.text).find_all(nodes.Output):
        for node in output.nodes:
            keys: list[str] = []
            while isinstance(node, nodes.Getattr):
                keys.insert(0, node.attr)
                node = node.node
            name = node.name if isinstance(node, nodes.Name) else ""
            if keys and variable_name(name) in template.variables:
                yield [name, *keys]


def _has(cell: str | None, keys: Sequence[str]) -> bool:
    try:
        value = json.loads(cell or "") if keys else cell
        for key in keys:
            value = value[key]  # type: ignore[index]
    except (ValueError, RecursionError):
        return bool(cell)  # It is no JSON, but the template may read it in another way.
    except (LookupError, TypeError):
        return False
    return value not in (None, "")
