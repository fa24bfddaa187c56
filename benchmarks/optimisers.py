"""Optimisers on public tasks, with the same models and the same number of calls.

    python -m benchmarks.optimisers DATA HOME                      # every row, and then the table
    python -m benchmarks.optimisers DATA HOME --tasks banking --rows assay gepa --seeds 1

DATA has a folder for each task, with train, validation and test as JSON Lines. HOME keeps each
finished row and each reply, so the same command goes on after an interruption.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from itertools import product, zip_longest
from pathlib import Path
from statistics import fmean

import yaml

from benchmarks.homes import Home
from benchmarks.relay import relay
from benchmarks.serving import local_model
from labapp.demo.server import MODEL
from methods.core.stats.decision import Decision
from methods.core.stats.pairs import Pair
from methods.core.stats.verdict import measure, points

ROOT = Path(__file__).parents[1]
TARGET = "ibm-granite/granite-4.0-350m", "BF16"
PROMPTS = {
    "banking": "Give the intent of the bank customer's message: {labels}. Reply with it alone.",
    "symptoms": "Name the patient's condition: {labels}. Reply with it alone.",
    "restaurants": "Extract the booking's details from the message as a JSON object, with those "
    "of these keys that it gives: date, time, people, first_name, last_name. Reply with it alone.",
}
METHODS = {
    "assay": {},
    "assay-half": {},
    "assay-gepa": {"method": "gepa"},
    "few-shot": {"method": "fewshot", "options": {"select": ["fixed"], "k": [10]}},
}
PEERS = {"gepa": "gepa_optimize.py", "dspy": "dspy_optimize.py", "capo": "capo_optimize.py"}
ROWS = ["control", *METHODS, *PEERS]
FILES = {"train": "train", "validation": "val", "heldout": "test"}


def write_task(name, source, folder):
    """As a user's folder. A row that is in two splits stays in the more protected one."""
    folder.mkdir(parents=True, exist_ok=True)
    taken, answers = set(), []
    for split, file in reversed(FILES.items()):
        lines = next(source.glob(f"{file}*.jsonl")).read_text().splitlines()
        rows = [list(json.loads(line).values()) for line in lines]
        cases = [{"input": text, "expected": right} for text, right in rows if text not in taken]
        taken |= {case["input"] for case in cases}
        answers = [case["expected"] for case in cases]
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(c) + "\n" for c in cases))
    labels = sorted(set(answers)) if isinstance(answers[0], str) else []
    (folder / "prompt.md").write_text(PROMPTS[name].format(labels=", ".join(labels)) + "\n")
    return {
        "question": f"Can the prompt for {name} do better?",
        "models": {"target": "target", "optimizer": "optimizer"},
        "baseline": {"dir": ".", "files": ["prompt.md"], "template": "plain"},
        "request": {"temperature": 0, "max_tokens": 24 if labels else 80},
        "data": {**{s: f"{s}.jsonl" for s in FILES}, "duplicates": "drop", "similar": "separate"},
        "scorer": {"name": "choice", "labels": labels} if labels else "json",
    }


def with_assay(folder, urls):
    """The held-out scores of a run's candidate, or else of its baseline, and its search's calls."""
    home = Home(folder / "home")
    # Start again from the relay's replies. A resumed run would pay for the calls that were cut off.
    shutil.rmtree(home.folder, ignore_errors=True)
    return json.loads(home.python("-c", READ_SCORES, home.finish(folder / "protocol.yaml", urls)))


READ_SCORES = """
import django, json, os, sys
os.environ["DJANGO_SETTINGS_MODULE"] = "labapp.settings"
django.setup()
from labapp.runs.models import find_run
run = find_run(sys.argv[1])
trials = run.trials.filter(stage="candidate") or run.trials.exclude(key__startswith="search/")
known = {position: score or 0 for position, score in trials.values_list("position", "score")}
scores = [known.get(position) for position in range(max(known, default=-1) + 1)]
print(json.dumps({"scores": scores, "calls": run.calls.filter(key__startswith="search/").count()}))
"""


def with_peer(script, folder, urls, calls):
    command = ["uv", "run", "--quiet", "--script", ROOT / "benchmarks" / "peers" / script]
    command += [urls["target"], folder, str(calls), urls["optimizer"]]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    said = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(said.splitlines()[-1])


def result_file(given, task, row, seed):
    return given.home / task / (f"{row}-{given.calls}-{seed}" if seed else row) / "result.json"


def search(given, address, task, row, seed):
    if not (saved := result_file(given, task, row, seed)).exists():
        folder = saved.parent
        urls = {role: f"{address}/{task}-{folder.name}/{role}" for role in ("target", "optimizer")}
        protocol = write_task(task, given.data / task, folder) | {"seed": seed}
        heldout = len((folder / "heldout.jsonl").read_text().splitlines())
        calls = given.calls // 2 if row == "assay-half" else given.calls
        protocol |= {"budget": {"calls": calls + 2 * heldout}}
        protocol |= {"method": "measure"} if row == "baseline" else METHODS.get(row, {})
        (folder / "protocol.yaml").write_text(yaml.safe_dump(protocol))
        if script := {**PEERS, "control": "nearest_label.py"}.get(row):
            found = with_peer(script, folder, urls, calls)
        else:
            found = with_assay(folder, urls)
        saved.write_text(json.dumps(found))


def gain(baseline, results):
    """Seeds are repeats on the same cases. Where Assay tested no candidate, the baseline stands."""
    pairs = [
        Pair(str(n), 1, before, before if after is None else after, case=n)
        for each in results
        for n, (before, after) in enumerate(zip_longest(baseline, each["scores"]))
    ]
    return measure(pairs, Decision(repeats=len(results)), 1)


def plot(table, path):
    from matplotlib import pyplot

    tasks = list(dict.fromkeys(task for task, *_ in table))
    figure, axes = pyplot.subplots(1, len(tasks), figsize=(4.5 * len(tasks), 4), squeeze=False)
    for task, row, calls, result in table:
        axis, mean = axes[0][tasks.index(task)], 100 * result.difference
        spread = [[mean - 100 * result.lower], [100 * result.upper - mean]]
        axis.errorbar(calls, mean, spread, fmt="o", label=row, color=f"C{ROWS.index(row)}")
        axis.set(title=task, xlabel="Calls of search", ylabel="Held-out gain, in points")
    names = axes[0][0].get_legend_handles_labels()
    figure.legend(*names, loc="center left", bbox_to_anchor=(0.9, 0.5))
    figure.savefig(path, bbox_inches="tight")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("home", type=lambda text: Path(text).resolve())
    parser.add_argument("--tasks", nargs="+", choices=PROMPTS, default=list(PROMPTS))
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--calls", type=int, default=300, help="of each search")
    parser.add_argument("--at-once", type=int, default=4, help="how many searches run side by side")
    parser.add_argument("--target", metavar="URL", help=f"by default, {TARGET[0]} is served")
    parser.add_argument("--optimizer", metavar="URL", help=f"by default, {MODEL} is served")
    parser.add_argument("--report", action="store_true", help="only show what is finished")
    given = parser.parse_args()
    jobs = [(task, "baseline", 0) for task in given.tasks] + [
        (task, row, 0 if row == "control" else seed)
        for seed, task, row in product(given.seeds, given.tasks, given.rows)
    ]
    files = {job: result_file(given, *job) for job in jobs}
    if not given.report:
        search_all(given, files)
    print_table(given, {job: json.loads(f.read_text()) for job, f in files.items() if f.exists()})


def search_all(given, jobs):
    with ExitStack() as stack, ThreadPoolExecutor(given.at_once) as pool:
        servers = {
            "target": given.target or stack.enter_context(local_model(*TARGET)),
            "optimizer": given.optimizer or stack.enter_context(local_model()),
        }
        address = stack.enter_context(relay(servers, given.home / "replies"))
        started = {pool.submit(search, given, address, *job): job for job in jobs}
        for each in as_completed(started):
            print(*started[each], each.exception() or "is done", file=sys.stderr)


def print_table(given, done):
    table = []
    print("| Task | Row | Seeds | Calls of search | Baseline | Held-out | Gain, in points |")
    for task, row in product(given.tasks, given.rows):
        results = [result for job, result in done.items() if job[:2] == (task, row)]
        if not results or (task, "baseline", 0) not in done:
            continue
        calls = fmean(each["calls"] for each in results)
        result = gain(done[task, "baseline", 0]["scores"], results)
        table.append((task, row, calls, result))
        scores = f"{result.baseline:.1%} | {result.candidate:.1%}"
        interval = f"{points(result.difference)} ({points(result.lower)} to {points(result.upper)})"
        print(f"| {task} | {row} | {len(results)} | {calls:.0f} | {scores} | {interval} |")
    plot(table, given.home / "gain.svg")


if __name__ == "__main__":
    main()
