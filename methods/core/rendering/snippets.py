"""The lines that an application needs in order to use a bundle."""

import json
from collections.abc import Sequence

from methods.core.address import is_address, suffix_of
from methods.core.bundle import Bundle
from methods.core.rendering.generated.interfaces import has_code
from methods.core.rendering.prompt import prompt_variables
from methods.core.strings.codecs import SYNTAXES


def render_snippet(prompts: Sequence[str]) -> str:
    """The lines that an application needs for whole files with a side folder."""
    return snippet_for(Bundle(tuple(prompts), {}))


def snippet_for(bundle: Bundle) -> str:
    """The same for any bundle. They state what its files alone would leave to a guess."""
    forms = {p: bundle.form(p) for p in bundle.prompts if p not in bundle.descriptions}
    stated = {
        "tools": bundle.tools and bundle.tools.file,
        "template": {
            path: form.syntax
            for path, form in forms.items()
            if is_address(path) or form.syntax != SYNTAXES.get(suffix_of(path), "plain")
        },
        "roles": {path: form.role for path, form in forms.items() if form.role and not form.turns},
        "values": {name: text for form in forms.values() for name, text in form.values.items()},
    }
    arguments = [*map(_quoted, forms), *(f"{n}={_quoted(v)}" for n, v in stated.items() if v)]
    caution = ""
    if has_code(bundle):
        arguments.append("reviewed_code=True")
        caution = (
            f"# Read the generated code in {bundle.folder}/interfaces first.\n"
            "# prompt.messages runs it, outside any sandbox.\n"
        )
    names = sorted(prompt_variables(bundle) - {"input", "context"})
    variables = f", variables={{{', '.join(f'{_quoted(n)}: ...' for n in names)}}}" if names else ""
    tools = ", tools=prompt.tools" if bundle.tools else ""
    return (
        "from assay import open_prompt  # installed with assay-lab\n\n"
        f"{caution}"
        f"prompt = open_prompt({', '.join(arguments)})\n"
        "reply = client.chat.completions.create(model=MODEL, "
        f"messages=prompt.messages(text{variables}){tools})"
    )


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
