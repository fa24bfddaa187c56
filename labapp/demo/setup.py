"""What the demo registers: the local model, a scratch repository, and its run."""

import shutil
import socket
from decimal import Decimal
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User

from labapp.approvals.message import author_of
from labapp.catalog.git import Git
from labapp.catalog.models import LanguageModel, Repository
from labapp.demo.server import MODEL, SLOTS
from labapp.lifecycle.controls import start
from labapp.lifecycle.drafting import as_yaml
from labapp.protocols.sources import Sources
from labapp.runs.models import Run, Status
from methods.core.settings import read_yaml

NAME = "demo"
EXAMPLE: Path = settings.ASSETS / "examples" / "tickets"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def register_model(port: int) -> None:
    LanguageModel.objects.update_or_create(
        name=NAME,
        defaults={"base_url": f"http://127.0.0.1:{port}/v1"},
        create_defaults={
            "base_url": f"http://127.0.0.1:{port}/v1",
            "model": MODEL,
            "revision": "Q8_0",
            "input_price": Decimal(0),
            "output_price": Decimal(0),
            "max_output_tokens": 128,
            "concurrency": SLOTS,
            "timeout": 600,
        },
    )


def register_repository(author: User) -> None:
    if Repository.objects.filter(name=NAME).exists():
        return
    git = Git(settings.HOME / "demo-repository")
    git.root.mkdir(exist_ok=True)
    shutil.copyfile(EXAMPLE / "route.md", git.root / "route.md")
    git.run("init", "--initial-branch=main")
    git.run("add", "route.md")
    message = ["--message", "Add the routing prompt", "--no-gpg-sign", "--allow-empty"]
    git.run("commit", *message, env=author_of(author))
    Repository.objects.create(name=NAME, path=str(git.root))


def earlier_run() -> Run | None:
    runs = Run.objects.filter(idempotency_key__startswith=f"{NAME}-")
    return runs.exclude(status=Status.CANCELLED).first()


def start_run(author: User) -> Run:
    protocol = read_yaml((EXAMPLE / "protocol.yaml").read_text("utf-8"), "The example")
    protocol["models"] = {"target": NAME}
    del protocol["baseline"]["dir"]
    protocol["baseline"]["repo"] = NAME
    key = f"{NAME}-{Run.objects.count()}"
    return start(as_yaml(protocol), Sources(EXAMPLE), author, key)[0]
