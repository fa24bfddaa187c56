"""A first protocol for a prompt that exists, with a table for its cases."""

import json
from pathlib import Path

from methods.core.registry import USUAL_METHOD, USUAL_OPTIONS
from methods.core.rendering.folders import read_bundle
from methods.core.rendering.prompt import prompt_variables

PROTOCOL, CASES = "protocol.yaml", "cases.csv"
TEXT = """\
# Paths are relative to this file. `assay validate protocol.yaml` shows the plan and spends nothing.
question: Can this prompt do better?
method: {method}
options: {options}

models:
  target: small           # a name from `assay model add`
  optimizer: small        # the model that proposes changes

baseline:
  dir: .                  # or `repo: NAME`, from `assay repo add`, to be able to apply the result
  files: [{address}]

data:
  file: {cases}
  split: {{train: 0.4, validation: 0.2, heldout: 0.4}}
  columns: {{input: {input}}}   # the column that holds the question

# The scorer is chosen from the expected answers. If they are free text or lists, name one.
# scorer: f1              # or contains, checks, rubric, human, ...
budget: {{calls: 2000}}
"""


def starter_for(folder: Path, address: str) -> dict[str, bytes]:
    names = prompt_variables(read_bundle(folder, [address])) or {"input"}
    columns = sorted(names, key=lambda name: (name != "input", name == "context", name))
    protocol = TEXT.format(
        method=USUAL_METHOD,
        options=json.dumps(USUAL_OPTIONS),
        address=json.dumps(address, ensure_ascii=False),
        cases=CASES,
        input=json.dumps(columns[0], ensure_ascii=False),
    )
    return {PROTOCOL: protocol.encode(), CASES: ",".join([*columns, "expected\n"]).encode()}
