"""The lines that an application needs for a bundle with a side folder."""

import json
from collections.abc import Sequence

from methods.core.bundle import side_folder


def render_snippet(prompts: Sequence[str]) -> str:
    files = ", ".join(json.dumps(path, ensure_ascii=False) for path in prompts)
    folder = side_folder(prompts[0])
    return (
        "from methods import open_prompt  # installed with assay-lab\n\n"
        "# prompt.messages runs, outside any sandbox, any generated code that is in\n"
        f"# {folder}/interfaces.\n"
        f"prompt = open_prompt({files})\n"
        "reply = client.chat.completions.create(model=MODEL, messages=prompt.messages(text))"
    )
