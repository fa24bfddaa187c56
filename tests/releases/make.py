"""Makes a release's fixtures, with that release's own commands:

    python -m tests.releases.make COMMIT tests/releases/NUMBER

Run it once for each release, and never again for an earlier one. The folder's program.py, written
by hand against that release's manual, is left as it is.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import django
import httpx2

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()  # Some of the scripts share a module with helpers that use the database.

from tests.releases.protocols import APP, protocols, write_protocols
from tests.releases.scripts import MODELS, label, script
from tests.support.provider import Http, ScriptedProvider

ROOT = Path(__file__).parents[2]
PAUSED_AFTER = {"compare": 20, "ace": 26, "evolve": 23, "race": 37, "research": 2}
"""So many calls are answered before the provider refuses the key."""
PAUSED_AFTER |= {"trim": 50, "measure": 10, "model": 20, "early": 20, "lost-slice": 30}
PAUSED_AFTER |= {"contains": 20, "tools": 20, "agent": 12}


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

    def newest_run(self):
        return json.loads(self.assay("runs", "--json"))[0]["id"]

    def register(self, provider):
        (app := self.work / "app").mkdir()
        for name, text in APP.items():
            (app / name).write_text(text)
        git(app, "init", "--initial-branch=main", "--template=")
        git(app, "add", ".")
        git(app, "commit", "--message", "Add the prompts")
        self.assay("repo", "add", "app", app)
        self.assay("user", "add", "admin", "--role", "admin")
        self.assay("agent", "add", "mine", "--kind", "command", "--program", "protocols/agent")
        for name in [*MODELS, "shop"]:
            where = ["--base-url", provider.url, "--model", name]
            if name == "shop":
                where = ["--base-url", f"{provider.url}/a", "--application"]
            price = 0.25 if name == "cheap" else 1
            prices = ["--input-price", price, "--output-price", 2 * price]
            self.assay("model", "add", name, *where, *prices, "--concurrency", 1)

    @contextmanager
    def api(self):
        token = {"Authorization": f"Token {self.assay('user', 'token', 'admin')}"}
        serve = [self.program, "serve", "--port", "0", "--no-worker"]
        hooks = {"response": [httpx2.Response.raise_for_status]}
        with subprocess.Popen(serve, env=self.env, stderr=subprocess.PIPE, text=True) as server:
            try:
                site = next(line.split()[3] for line in server.stderr if "is at" in line)
                yield httpx2.Client(
                    base_url=f"{site}api/v1/", headers=token, timeout=60, event_hooks=hooks
                )
            finally:
                server.terminate()

    def add_datasets(self):
        """Gives every version, oldest first. One has a held-out answer edited."""
        with self.api() as api:
            for name in ("tickets", "edited", "conversations", "log"):
                with (self.work / f"protocols/{name}.jsonl").open("rb") as file:
                    upload = api.post("uploads/", files={"file": file}).json()["id"]
                settings = {"split": {"train": 0.3, "validation": 0.2, "heldout": 0.5}}
                if name == "log":
                    settings["columns"] = {"expected": "reply"}
                version = api.post(f"uploads/{upload}/split/", json=settings).json()["id"]
                if name == "edited":
                    api.post(f"datasets/{version}/unseal/")
                    opened = api.get(f"datasets/{version}/cases/?split=heldout").json()["results"]
                    answers = {opened[0]["id"]: "returns"}
                    api.post(f"datasets/{version}/answers/", json={"answers": answers})
            return sorted(api.get("datasets/").json()["results"], key=lambda each: each["id"])

    def run_to_labels(self, protocol, rows):
        run = json.loads(self.assay("run", protocol, "--json", code=1))["id"]
        self.assay("labels", run, "--export", sheet := self.work / f"{run}.csv")
        label(sheet, rows)
        self.assay("labels", run, "--import", sheet, "--user", "admin")
        return run

    def run_function(self, **variables):
        command = [self.program.with_name("python"), "-c", "import shop; shop.run()"]
        env = self.env | variables | {"PYTHONDONTWRITEBYTECODE": "1"}
        subprocess.run(command, cwd=self.work / "protocols", env=env, check=not variables)
        return self.newest_run()


def refusing_after(provider, answered):
    last = len(provider.requests) + answered
    return lambda seen: script(seen) if len(provider.requests) <= last else Http(401)


def make(commit, target, work, provider):
    release, written = Release(commit, work), work / "protocols"
    write_protocols(written)
    release.register(provider)
    datasets = release.add_datasets()
    facts = {"commit": commit, "dataset": datasets[0], "datasets": datasets}
    facts["try"] = json.loads(release.assay("try", written / "compare.yaml", "--json"))

    runs = {"function": release.run_function()}
    for name in protocols():
        protocol = written / f"{name}.yaml"
        if name == "human":
            release.assay("resume", run := release.run_to_labels(protocol, slice(None)))
            runs[name] = run
        else:
            runs[name] = json.loads(release.assay("run", protocol, "--json"))["id"]
    (target / "exports").mkdir(parents=True)
    for name, run in runs.items():
        release.assay("export", run, target / f"exports/{name}.zip")

    # These take more than `assay resume` to go on, or cannot.
    others = {"erased": json.loads(release.assay("run", written / "checks.yaml", "--json"))["id"]}
    release.assay("erase", others["erased"])
    others["unlabelled"] = release.run_to_labels(written / "human.yaml", slice(5))
    others["crashed"] = release.run_function(SHOP_DOWN="1")
    paused = {}
    for name, answered in PAUSED_AFTER.items():
        provider.script = refusing_after(provider, answered)
        stopped = release.assay("run", written / f"{name}.yaml", "--json", code=1)
        paused[name] = json.loads(stopped)["id"]

    release.assay("schedule", "add", "routing", runs["measure"], "--monthly-usd", 20)
    for name, place in {"branched": ["--branch", "assay/rules"], "applied": []}.items():
        release.assay("approve", runs[name], "--user", "admin", "--reason", "It is better.")
        release.assay("apply", runs[name], *place)
    shown = {run["id"]: run for run in json.loads(release.assay("runs", "--json"))}
    for kind, ids in {"runs": runs, "paused": paused, "others": others}.items():
        facts[kind] = {name: shown[run_id] for name, run_id in ids.items()}
    (target / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")

    with closing(sqlite3.connect(work / "home/assay.sqlite3", isolation_level=None)) as database:
        database.execute("VACUUM")
    with tarfile.open(target / "installation.tar.xz", "w:xz") as archive:
        for name in ("home/assay.sqlite3", "home/artifacts", "app", "protocols"):
            archive.add(work / name, name)


if __name__ == "__main__":
    scripted = ScriptedProvider(script)
    with tempfile.TemporaryDirectory(prefix="assay-release-") as folder, closing(scripted):
        make(sys.argv[1], Path(sys.argv[2]).resolve(), Path(folder), scripted)
