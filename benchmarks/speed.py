"""How fast Assay is while it journals every call: `python -m benchmarks.speed [PART...]`.

The parts are apis, peers, scale, ace and start. Each runs the real `assay` command against a
scripted provider on loopback. The first two need uv, which gives each peer an environment.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import yaml
from aiohttp import web

from tests.support.provider import Http, Say, ScriptedProvider
from tests.support.replies import WRITERS, Counts
from tests.support.servers import Postgres
from tests.support.stand_in import APIS
from tests.support.world import PROMPT, RULES, scripted_model, tickets

ASSAY = Path(sys.executable).with_name("assay")
CALLS, WIDTH, REPLY_SECONDS, REPEATS = 2000, 64, 0.2, 3
LIMIT = WIDTH / REPLY_SECONDS
PEERS = {"DSPy Evaluate": "dspy_evaluate", "Inspect AI": "inspect_eval"}
TAGGED = "<answer>\ngeneral\n</answer>"


class TimedProvider(ScriptedProvider):
    """Takes the time from the first request to the last reply."""

    def __init__(self, script, delay):
        self.replies = []

        def timed(seen):
            self.replies.append(time.monotonic())
            return script(seen)

        super().__init__(timed, delay)
        self.requests = deque(maxlen=0)

    @property
    def seconds(self):
        return self.replies[-1] - self.replies[0] + self.delay


@dataclass
class Finished:
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command, code=0, **options):
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, **options)
        _, status, used = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        assert process.returncode == code, errors.read()[-2000:]
        cpu = used.ru_utime + used.ru_stime
        return Finished(output.read(), seconds, cpu, used.ru_maxrss / 1024)


@contextmanager
def installation(provider, cases, database_url="", **protocol):
    """A fresh home with a protocol.yaml in it. Gives the function that runs a command there."""
    with tempfile.TemporaryDirectory() as folder:
        places = {"ASSAY_HOME": folder, "DATABASE_URL": database_url, "ASSAY_ARTIFACTS": ""}

        def assay(*arguments, code=0):
            return measure([ASSAY, *arguments], code, cwd=folder, env=os.environ | places)

        for split, number in cases.items():
            lines = (json.dumps(case) + "\n" for case in tickets(split, number))
            Path(folder, f"{split}.jsonl").write_text("".join(lines))
        protocol |= {
            "question": "How fast is it?",
            "models": {"target": "scripted", "optimizer": "scripted"},
            "baseline": {"text": {"route.md": PROMPT}},
            "data": {split: f"{split}.jsonl" for split in cases},
            "budget": {"calls": 10**6},
        }
        Path(folder, "protocol.yaml").write_text(yaml.safe_dump(protocol))
        if not database_url or "scripted" not in assay("model", "list").output:
            assay("model", "add", "scripted", "--base-url", provider.url, "--model", "scripted")
        assay("model", "edit", "scripted", "--base-url", provider.url, "--concurrency", WIDTH)
        yield assay


def comparison(provider, calls, database_url=""):
    candidate = {"text": {"route.md": PROMPT + RULES}}
    cases = {"heldout": calls // 2}
    return installation(provider, cases, database_url, method="compare", candidate=candidate)


class TimedApis(TimedProvider):
    """Gives one answer to all, in whichever API asks."""

    def __init__(self, delay):
        # DSPy reads its own tags, and would ask again without them.
        super().__init__(lambda raw: TAGGED if "<answer>" in raw else "general", delay)

    async def _handle(self, request):
        raw, (write, _) = await request.text(), WRITERS[APIS[request.match_info["endpoint"]]]
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(self.delay)
        self.in_flight -= 1
        used = Counts(len(raw) // 4, 2, 0, 0, 0)
        return web.json_response(write(json.loads(raw), Say(self.script(raw)), used, "signed"))


def rate(work):
    with closing(TimedApis(REPLY_SECONDS)) as provider:
        work(provider)
        assert len(provider.replies) == CALLS and provider.most_in_flight <= WIDTH
        return CALLS / provider.seconds


def with_assay(api, database_url=""):
    def work(provider):
        with comparison(provider, CALLS, database_url) as assay:
            assay("model", "edit", "scripted", "--api", api)
            assay("run", "protocol.yaml")

    return work


def with_peer(name, *more):
    script = Path(__file__).with_name("peers") / f"{name}.py"
    return lambda provider: measure(
        ["uv", "run", "--script", script, provider.url, CALLS, WIDTH, *more]
    )


def print_rates(entrants):
    print(f"{CALLS:,} calls, {WIDTH} at once, {REPLY_SECONDS} s each: at most {LIMIT:.0f} calls/s")
    # In turn, since a shared machine's speed drifts.
    rounds = [[rate(work) for work in entrants.values()] for _ in range(REPEATS)]
    for name, rates in zip(entrants, zip(*rounds, strict=True), strict=True):
        low, middle, high = sorted(rates)
        print(f"  {name:<21} {middle:4.0f} calls/s ({low:.0f} to {high:.0f}), {middle / LIMIT:.1%}")


def apis():
    entrants = {}
    for api in WRITERS:
        entrants[f"{api}: SDK"] = with_peer("bare_sdk", api)
        entrants[f"{api}: Assay"] = with_assay(api)
    print_rates(entrants)


def peers():
    with Postgres() as postgres:
        ours = {"Assay, PostgreSQL": with_assay("chat", postgres.url)}
        print_rates(ours | {name: with_peer(file) for name, file in PEERS.items()})


def at_scale(calls):
    """The last call is refused at first, so that resuming finds all the others done."""
    answers = iter([*["general"] * (calls - 1), Http(401), "general"])
    provider = TimedProvider(lambda seen: next(answers), 0)
    with closing(provider), comparison(provider, calls) as assay:
        ran = assay("run", "protocol.yaml", "--json", code=1)
        seconds, run = provider.seconds, json.loads(ran.output)["id"]
        resumed, verified = assay("resume", run), assay("verify", run)
    return {
        "ms a call at the provider": seconds / calls * 1000,
        "ms of CPU a call": ran.cpu_seconds / calls * 1000,
        "MB at most": max(each.megabytes for each in (ran, resumed, verified)),
        "steps/s resuming": calls / resumed.seconds,
        "steps/s verifying": calls / verified.seconds,
    }


def scale():
    print("Replies at once, on SQLite")
    small, large = at_scale(10_000), at_scale(100_000)
    print(f"  {'':<26}{'10,000':>10}{'100,000':>10}")
    for name in small:
        print(f"  {name:<26}{small[name]:>10,.2f}{large[name]:>10,.2f}")


def ace():
    cases, seconds = {"train": 200, "validation": 50, "heldout": 100}, {}
    for name, options in {"defaults": {}, "one at a time": {"batch_size": 1}}.items():
        provider = TimedProvider(scripted_model, REPLY_SECONDS)
        with (
            closing(provider),
            installation(provider, cases, method="ace", options=options) as assay,
        ):
            assay("run", "protocol.yaml")
        seconds[name] = provider.seconds
        print(f"ace, {name}: {provider.seconds:.1f} s for {len(provider.replies)} calls")
    print(f"  a ratio of {seconds['defaults'] / seconds['one at a time']:.3f}")


def start():
    print(f"assay --help: {median(measure([ASSAY, '--help']).seconds for _ in range(9)):.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (apis, peers, scale, ace, start)}
    for name in sys.argv[1:] or parts:
        parts[name]()
