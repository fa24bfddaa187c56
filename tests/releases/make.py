"""Makes a release's fixtures, with that release's own commands:

    python -m tests.releases.make COMMIT tests/releases/NUMBER

Run it once for each release, and never again for an earlier one. The folder's program.py, written
by hand against that release's manual, is left as it is.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import django
import httpx2
import yaml

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()  # Some of the scripts share a module with helpers that use the database.

from tests.judges.scripts import RUBRIC
from tests.releases.scripts import MODELS, script
from tests.repository_tasks import scripts as repository
from tests.rewrite import world as inns
from tests.support.provider import Http, ScriptedProvider
from tests.support.world import PROMPT, RULES, tickets

ROOT = Path(__file__).parents[2]
PROMPTS = ("route.md", "applied.md", "branched.md")
SIZES = {"train": 12, "validation": 8, "heldout": 24}
PAUSED_AFTER = {"compare": 20, "ace": 26, "evolve": 23, "race": 37, "research": 2}
"""So many calls are answered before the provider refuses the key."""

LIST_NAMES = """
import ast, json, pathlib
def defined(node):
    targets = [*getattr(node, "targets", ()), getattr(node, "target", node)]
    return [getattr(each, "id", getattr(each, "name", "_")) for each in targets]
print(json.dumps({
    ".".join(path.with_suffix("").parts).removesuffix(".__init__"): sorted(
        n for node in ast.parse(path.read_text()).body for n in defined(node) if n[0] != "_"
    )
    for path in sorted(pathlib.Path("methods").rglob("*.py")) if "inside" not in path.parts
}, indent=1))
"""


def protocols():
    def on_tickets(method, cases, file="route.md", **changes):
        return {
            "question": f"Does {method} route better?",
            "method": method,
            "models": {"target": "small", "optimizer": "small"},
            "baseline": {"repo": "app", "files": [file], "protected": ["Never promise a refund."]},
            "data": {split: f"cases/{cases}-{split}.jsonl" for split in SIZES},
            "budget": {"calls": 2000, "usd": 5},
        } | changes

    def with_rules(cases, file="route.md", **changes):
        draft = {"candidate": {"text": {file: PROMPT + RULES}}}
        return on_tickets("compare", cases, file, **draft | changes)

    racers = ["fewshot", {"name": "ace", "batch_size": 4}, "evolve"]
    return {
        "compare": with_rules("compare", guardrails=[{"check": "answered", "floor": 0.9}]),
        "cost": with_rules("cost", decision={"objective": "cost", "loss_limit": 0.2}),
        "conditions": with_rules("conditions", options={"no_instructions": True}),
        "judged": with_rules("judged", scorer=RUBRIC, aa=False)
        | {"models": {"target": "small", "judge": "judge"}},
        "application": with_rules("application", models={"target": "shop"}),
        "dataset": with_rules("dataset", data={"dataset": "tickets"}),
        "applied": on_tickets("fewshot", "applied", "applied.md", options={"k": [3]}),
        "branched": with_rules("branched", "branched.md"),
        "fewshot": on_tickets("fewshot", "fewshot", options={"k": [3]}),
        "ace": on_tickets("ace", "ace", options={"batch_size": 4}),
        "evolve": on_tickets("evolve", "evolve", options={"attempts": 2}),
        "gepa": on_tickets("gepa", "gepa", options={"iterations": 4}),
        "race": on_tickets("race", "race", options={"methods": racers}),
        "mce": on_tickets("mce", "mce", options={"iterations": 1})
        | {"models": {"target": "copier", "optimizer": "builder"}},
        "rewrite": {
            "question": "Which profile finds the inn?",
            "method": "rewrite",
            "options": {"corpus": "corpus.jsonl", "qrels": "qrels.txt", "profiles": ["few_shot"]},
            "models": {"target": "rewriter"},
            "data": {"validation": "turns-validation.jsonl", "heldout": "turns-heldout.jsonl"},
            "budget": {"calls": 500},
        },
        "research": {
            "question": "The figure x is large.",
            "method": "research",
            "options": {"literature": False},
            "models": {"agent": "scientist"},
            "budget": {"calls": 20},
        },
        "repository": {
            "question": "Does the agent note its changes once it is told to?",
            "method": "compare",
            "task": "repository",
            "models": {"target": "coder"},
            "baseline": {"text": {"AGENTS.md": "Fix the bug.\n"}},
            "candidate": {"text": {"AGENTS.md": repository.LESSONS["changelog"]}},
            "data": {"heldout": "tasks.jsonl"},
            "guardrails": [{"check": "changelog", "floor": 0.9}],
            "budget": {"calls": 200},
        },
    }


def write_protocols(folder):
    turns = list(inns.records())
    files = {
        "corpus.jsonl": inns.jsonl(inns.passages()),
        "qrels.txt": inns.qrels(),
        "turns-validation.jsonl": inns.jsonl(turns[:12]),
        "turns-heldout.jsonl": inns.jsonl(turns[12:60]),
        "tasks.jsonl": inns.jsonl(repository.TASKS[:10]),
        "tickets.jsonl": inns.jsonl(tickets("uploaded", 60)),
    }
    for name, protocol in protocols().items():
        files[f"{name}.yaml"] = yaml.safe_dump(protocol, sort_keys=False)
        for split, path in protocol.get("data", {}).items():
            if path.startswith("cases/"):  # Its own, so that each run has a first look.
                files[path] = inns.jsonl(tickets(f"{name}-{split}", SIZES[split]))
    for name in ("project", "hidden"):
        shutil.copytree(repository.EXAMPLE / name, folder / name)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def git(folder, *arguments):
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.com"]
    subprocess.run(["git", *identity, "-C", folder, *arguments], check=True, capture_output=True)


class Release:
    def __init__(self, commit, work):
        self.work, self.checkout = work, work / "checkout"
        git(work, "clone", ROOT, self.checkout)
        git(self.checkout, "checkout", commit)
        self.env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
        self.env["ASSAY_HOME"] = str(work / "home")
        sync = ["uv", "sync", "--quiet", "--locked", "--all-extras"]
        subprocess.run(sync, cwd=self.checkout, env=self.env, check=True)
        self.program = self.checkout / ".venv/bin/assay"

    def assay(self, *arguments, code=0):
        command = [self.program, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.work, env=self.env, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout.strip()

    def register(self, provider):
        (app := self.work / "app").mkdir()
        for name in PROMPTS:
            (app / name).write_text(PROMPT)
        git(app, "init", "--initial-branch=main", "--template=")
        git(app, "add", ".")
        git(app, "commit", "--message", "Add the prompts")
        self.assay("repo", "add", "app", app)
        self.assay("user", "add", "admin", "--role", "admin")
        usual = ["--input-price", 1, "--output-price", 2, "--concurrency", 1]
        for name in MODELS:
            self.assay("model", "add", name, "--base-url", provider.url, "--model", name, *usual)
        self.assay(
            "model", "add", "shop", "--base-url", f"{provider.url}/a", "--application", *usual
        )

    def upload(self, file):
        token = {"Authorization": f"Token {self.assay('user', 'token', 'admin')}"}
        serve = [self.program, "serve", "--port", "0", "--no-worker"]
        with subprocess.Popen(serve, env=self.env, stderr=subprocess.PIPE, text=True) as server:
            try:
                site = next(line.split()[3] for line in server.stderr if "is at" in line)
                api = httpx2.Client(base_url=f"{site}api/v1/", headers=token, timeout=60)
                upload = api.post("uploads/", files={"file": file.open("rb")}).json()["id"]
                shares = {"split": {"train": 0.3, "validation": 0.2, "heldout": 0.5}}
                return api.post(f"uploads/{upload}/split/", json=shares).raise_for_status().json()
            finally:
                server.terminate()


def refusing_after(provider, answered):
    last = len(provider.requests) + answered
    return lambda seen: script(seen) if len(provider.requests) <= last else Http(401)


def make(commit, target, work, provider):
    release, written = Release(commit, work), work / "protocols"
    write_protocols(written)
    release.register(provider)
    facts = {"commit": commit, "dataset": release.upload(written / "tickets.jsonl")}
    facts["plans"], runs, paused = {}, {}, {}
    (target / "exports").mkdir(parents=True)
    for name in protocols():
        protocol = written / f"{name}.yaml"
        facts["plans"][name] = json.loads(release.assay("validate", protocol, "--json"))
        runs[name] = json.loads(release.assay("run", protocol, "--json"))["id"]
        release.assay("export", runs[name], target / f"exports/{name}.zip")
    for name, answered in PAUSED_AFTER.items():
        provider.script = refusing_after(provider, answered)
        stopped = release.assay("run", written / f"{name}.yaml", "--json", code=1)
        paused[name] = json.loads(stopped)["id"]
    for name, place in {"branched": ["--branch", "assay/rules"], "applied": []}.items():
        release.assay("approve", runs[name], "--user", "admin", "--reason", "It is better.")
        release.assay("apply", runs[name], *place)
    shown = {run["id"]: run for run in json.loads(release.assay("runs", "--json"))}
    facts["runs"] = {name: shown[run_id] for name, run_id in runs.items()}
    facts["paused"] = {name: shown[run_id] for name, run_id in paused.items()}
    (target / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    names = subprocess.check_output([sys.executable, "-c", LIST_NAMES], cwd=release.checkout)
    (target / "names.json").write_text(json.dumps(json.loads(names)) + "\n")

    with closing(sqlite3.connect(work / "home/assay.sqlite3", isolation_level=None)) as database:
        database.execute("VACUUM")
    with tarfile.open(target / "installation.tar.xz", "w:xz") as archive:
        for name in ("home/assay.sqlite3", "home/artifacts", "app", "protocols"):
            archive.add(work / name, name)


if __name__ == "__main__":
    scripted = ScriptedProvider(script)
    with tempfile.TemporaryDirectory(prefix="assay-release-") as folder, closing(scripted):
        make(sys.argv[1], Path(sys.argv[2]).resolve(), Path(folder), scripted)
