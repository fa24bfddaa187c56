"""A user's folder: a git repository, cases and a protocol, with ways to run it."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

import yaml
from django.db import connections

from labapp.catalog.models import LanguageModel, Repository
from labapp.lifecycle.controls import STOPPED, create_run, propose
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import Sources
from labapp.runs.models import find_run
from labapp.workers.execute import execute
from labapp.workers.lease import FREE, acquire
from tests.support import warm
from tests.support.world import PROMPT, RULES, tickets

PROMPT_FILE = "prompts/route.md"


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for listed in lists for child in listed.read_text().split()]


def assay(*arguments, stdin=""):
    """The real command, in a process of its own, on the tests' database."""
    with warm.start(*arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        try:
            said = process.communicate(stdin, timeout=300)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, *said)


class Project:
    def __init__(self, folder, provider):
        self.folder, self.repo, self.provider = folder, folder / "app", provider
        self.repo.mkdir()
        self.git("init", "--initial-branch=main")
        self.commit({PROMPT_FILE: PROMPT, "README.md": "An application.\n"})
        self.write({f"draft/{PROMPT_FILE}": PROMPT + RULES})
        for split, number in {"train": 24, "validation": 12, "heldout": 40}.items():
            self.cases(split, tickets(split, number))
        Repository.objects.create(name="app", path=str(self.repo))
        self.model("scripted")

    def model(self, name, **settings):
        """Register a model on the scripted provider, or change its settings."""
        usual = {"base_url": self.provider.url, "model": name, "input_price": 1, "output_price": 2}
        return LanguageModel.objects.update_or_create(name=name, defaults=usual | settings)[0]

    def git(self, *arguments):
        identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.com"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", "-C", self.repo, *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout.decode()

    @property
    def head(self):
        return self.git("rev-parse", "HEAD").strip()

    def write(self, files, root=None):
        for name, content in files.items():
            path = (root or self.folder) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files):
        self.write(files, self.repo)
        self.git("add", "--", *files)
        self.git("commit", "-m", "Change files")

    def cases(self, split, records):
        self.write({f"{split}.jsonl": "".join(json.dumps(record) + "\n" for record in records)})

    def protocol(self, method="compare", **changes):
        """Write the protocol file. A key given as None is left out."""
        settings = {
            "question": "Does it route better?",
            "method": method,
            "models": {"target": "scripted", "optimizer": "scripted"},
            "baseline": {"repo": "app", "files": [PROMPT_FILE]},
            "candidate": {"dir": "draft"} if method == "compare" else None,
            "data": {split: f"{split}.jsonl" for split in ("train", "validation", "heldout")},
            "budget": {"calls": 5000},
        } | changes
        kept = {key: value for key, value in settings.items() if value is not None}
        self.write({"protocol.yaml": yaml.safe_dump(kept)})
        return self.folder / "protocol.yaml"

    def propose(self, method="compare", **changes):
        return propose(self.protocol(method, **changes).read_text(), Sources(self.folder))

    def freeze(self, method="compare", author=None, **changes):
        proposal = self.propose(method, **changes)
        return create_run(proposal, freeze(proposal.experiment), author)

    def run(self, method="compare", **changes):
        """Freeze and run in this process."""
        return self.resume(self.freeze(method, **changes))

    def resume(self, run):
        # In a thread, since a test with a browser has an event loop running in its own.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(execute, acquire(run.id, FREE | STOPPED)).result()
            pool.submit(connections.close_all).result()
        return find_run(run.id)
