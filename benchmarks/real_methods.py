"""Each role on a real model, with tasks that are small enough for it.

    python -m benchmarks.real_methods HOME                 # every run
    python -m benchmarks.real_methods HOME evolve-helpdesk research-true

Each run has a home of its own under HOME, where it resumes, and where `assay serve` can show it.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import yaml

from benchmarks.homes import Home
from benchmarks.serving import local_model

EXAMPLES = Path(__file__).parents[1] / "examples"
EVOLVE = {"method": "evolve", "options": {"attempts": 4, "patience": 4, "turns": 6}}
MCE = {"method": "mce", "options": {"iterations": 2, "turns": 10}}
RESEARCH = {
    "models": {"agent": "small"},
    "options": {"turns": 16, "literature": False},
    "budget": {"calls": 20},
}
RUNS = {
    "evolve-helpdesk": ("helpdesk", EVOLVE),
    "evolve-dispatch": ("dispatch", EVOLVE),
    "mce-helpdesk": ("helpdesk", MCE),
    "research-true": ("integrator", RESEARCH | {"question": "There are 168 primes below 1000."}),
    "research-false": ("integrator", RESEARCH | {"question": "2 to the power 100 has 40 digits."}),
    "judge": ("judged-answers", {}),
}


def protocol(name, changes):
    example = EXAMPLES / name
    written = yaml.safe_load((example / "protocol.yaml").read_text())
    if "dir" in written.get("baseline", {}):
        written["baseline"]["dir"] = str(example)
    if "data" in written:
        written["data"] = {split: str(example / file) for split, file in written["data"].items()}
    return written | changes


def run(name, url, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder / "protocol.yaml").write_text(yaml.safe_dump(protocol(*RUNS[name])))
    home = Home(folder)
    print(f"# {name}\n{home.assay('show', home.finish(file, {'small': url}))}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=lambda text: Path(text).resolve())
    parser.add_argument("runs", nargs="*", default=list(RUNS), help=", ".join(RUNS))
    parser.add_argument("--url", help="a server that has the model already")
    given = parser.parse_args()
    with ExitStack() as stack, ThreadPoolExecutor(len(RUNS)) as pool:
        url = given.url or stack.enter_context(local_model())
        list(pool.map(lambda name: run(name, url, given.home / name), given.runs))
