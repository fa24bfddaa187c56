import argparse
import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.core.management import CommandParser

from labapp.catalog.git import Git
from labapp.catalog.prompts import LikelyPrompt, likely_prompts
from labapp.console.command import AssayCommand, say
from methods.core.errors import AssayError
from methods.core.registry import USUAL_METHOD, USUAL_OPTIONS
from methods.core.rendering.folders import read_bundle
from methods.core.rendering.prompt import prompt_variables

PROTOCOL, CASES = "protocol.yaml", "cases.csv"
EXAMPLE = (PROTOCOL, "route.md", "tickets.csv")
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


class Command(AssayCommand):
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="DIR", nargs="?", type=Path, default=Path())
        one = parser.add_mutually_exclusive_group()
        one.add_argument("--prompt", metavar="ADDRESS", help="or its number in the list")
        one.add_argument("--example", action="store_true", help="write the example, with cases")

    def run(self, options: argparse.Namespace) -> None:
        folder, chosen = options.folder, options.prompt
        found = [] if options.example else _found(folder)
        if found and not chosen and not (chosen := _ask(found, folder)):
            return
        if chosen:
            files = starter_for(folder, _address(chosen, found))
        else:
            example = settings.ASSETS / "examples" / "tickets"
            files = {name: (example / name).read_bytes() for name in EXAMPLE}
        for name in files:
            if (folder / name).exists():
                raise AssayError(f"{folder / name} exists already, so nothing was written.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, data in files.items():
                (folder / name).write_bytes(data)
        except OSError as error:
            raise AssayError(f"Cannot write to {folder}: {error.strerror}.") from None
        say(f"Wrote {', '.join(files)} in {folder.resolve()}. Next:")
        if chosen:
            say(f"  Fill {CASES} with cases, a hundred or more if you can.")
        say("  assay model add small PROVIDER/MODEL")
        say(f"  assay validate {folder / PROTOCOL}")


def _found(folder: Path) -> list[LikelyPrompt]:
    with suppress(AssayError):  # It may be no repository.
        return likely_prompts(Git(folder.resolve()))
    return []


def _ask(found: list[LikelyPrompt], folder: Path) -> str:
    say("Likely prompts, as committed:")
    for number, prompt in enumerate(found, 1):
        say(f"{number:3}  {prompt.address}\n       {prompt.opening}")
    if sys.stdin.isatty():
        with suppress(EOFError):
            if chosen := input("Its number or address, or Enter for none: ").strip():
                return chosen
    command = shlex.join(["assay", "init", *([str(folder)] if folder != Path() else [])])
    say(f"Choose with `{command} --prompt 1`, or take the example with `{command} --example`.")
    return ""


def _address(chosen: str, found: list[LikelyPrompt]) -> str:
    if not chosen.isdecimal():
        return chosen
    numbered = {str(number): prompt.address for number, prompt in enumerate(found, 1)}
    if chosen not in numbered:
        raise AssayError(f"The list has no number {chosen}. Give the prompt's address.")
    return numbered[chosen]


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
