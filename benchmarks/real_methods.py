"""The methods on the demo's model, which has every role.

    python -m benchmarks.real_methods helpdesk ace
    python -m benchmarks.real_methods dispatch gepa evolve

The runs share a home, so each confirmation is a further look, with a wider interval. With --home
it stays, for `assay show` and `assay serve`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import yaml

from benchmarks.serving import local_model
from labapp.demo.server import MODEL

ROOT = Path(__file__).parents[1]
SEARCH_CALLS = 100
METHODS = {
    "ace": ("ace", {}),
    "ace-full": ("ace", {"lean": False}),
    "gepa": ("gepa", {}),
    "evolve": ("evolve", {"attempts": 2, "turns": 5}),
    "fewshot": ("fewshot", {"k": [4]}),
    "mce": ("mce", {"iterations": 1, "no_skill": True, "turns": 5}),
}
SETTINGS = ["--concurrency", 1, "--timeout", 1800, "--max-output-tokens", 700, "--no-tools"]


def protocol(example, method, options):
    written = yaml.safe_load((example / "protocol.yaml").read_text())
    written["baseline"]["dir"] = str(example)
    written["data"] = {split: str(example / file) for split, file in written["data"].items()}
    heldout = len(Path(written["data"]["heldout"]).read_text().splitlines()) - 1
    budget = {"calls": SEARCH_CALLS + 2 * heldout}
    return written | {"method": method, "options": options, "budget": budget}


def run_method(name, example, url, home):
    def assay(*arguments, **options):
        command = [sys.executable, "-m", "labapp", *map(str, arguments)]
        apart = os.environ | {"ASSAY_HOME": str(home), "DATABASE_URL": ""}
        subprocess.run(command, env=apart, **options)

    verb = "edit" if (file := home / "protocol.yaml").exists() else "add"
    assay("model", verb, "small", "--base-url", url, "--model", MODEL, *SETTINGS, check=True)
    file.write_text(yaml.safe_dump(protocol(example, *METHODS[name])))
    assay("run", file)  # Its exit code is the verdict.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["helpdesk", "dispatch"])
    parser.add_argument("methods", nargs="+", choices=METHODS)
    parser.add_argument("--url", help="a server that has the model already")
    parser.add_argument("--home")
    given = parser.parse_args()
    with ExitStack() as stack:
        home = Path(given.home or stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        url = given.url or stack.enter_context(local_model())
        example = ROOT / "examples" / given.task
        for name in given.methods:
            started = time.monotonic()
            run_method(name, example, url, home)
            print(f"{name} took {time.monotonic() - started:.0f} s.\n", flush=True)
