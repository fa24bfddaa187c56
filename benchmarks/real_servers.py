"""One small run through each API of a real llama.cpp and a real Ollama, with SmolLM2-360M.

Assay's tokens are set against what each server says elsewhere: llama.cpp in its /metrics, and
Ollama through its own /api/chat. Both programs are on conda-forge.

    python -m benchmarks.real_servers --llama-server PATH --ollama PATH
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import yaml

from benchmarks.serving import TINY, fetch, serving
from labapp.base.process import free_port
from labapp.demo.server import fetch_weights

APIS = ("chat", "responses", "messages")
CAP = 16
WINDOW = 2048
PROMPTS = {"baseline": "Answer the question.", "candidate": "Answer with one word."}
CAPITALS = {
    **{"France": "Paris", "Italy": "Rome", "Spain": "Madrid", "Japan": "Tokyo", "Peru": "Lima"},
    **{
        "Egypt": "Cairo",
        "Kenya": "Nairobi",
        "Cuba": "Havana",
        "Norway": "Oslo",
        "Greece": "Athens",
    },
}
CASES = [
    {"input": f"What is the capital of {c}?", "expected": city} for c, city in CAPITALS.items()
]


class Home:
    def __init__(self, folder):
        self.folder = folder

    def assay(self, *arguments):
        env = os.environ | {"ASSAY_HOME": str(self.folder / "home"), "DATABASE_URL": ""}
        command = [sys.executable, "-m", "labapp", *map(str, arguments)]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.stdout, done.stderr
        return done.stdout

    def run(self, provider, url, api, *flags, prompts=PROMPTS):
        name = f"{provider}-{api}-{time.monotonic_ns()}"
        settings = ("--base-url", f"{url}/v1", "--api", api, "--max-output-tokens", CAP)
        self.assay("model", "add", name, f"{provider}/small", *settings, "--concurrency", 1, *flags)
        protocol = {
            "question": "Is one word enough?",
            "method": "compare",
            "models": {"target": name},
            **{side: {"text": {"prompt.md": text}} for side, text in prompts.items()},
            "data": {"heldout": "cases.jsonl"},
            "scorer": "contains",
            "budget": {"calls": 2 * len(CASES)},
        }
        (self.folder / "cases.jsonl").write_text("\n".join(map(json.dumps, CASES)))
        (self.folder / "protocol.yaml").write_text(yaml.safe_dump(protocol))
        return json.loads(self.assay("run", self.folder / "protocol.yaml", "--json"))


def report(label, run, counted):
    usage = run["usage"]
    own = (usage["input_tokens"], usage["output_tokens"])
    print(
        f"{label}: {run['status']}, {usage['calls']} calls, {usage['cached_tokens']} tokens "
        f"cached. Tokens in and out: {own} by Assay, {counted} by the server.",
        flush=True,
    )
    return run["status"] == "finished" and own == counted


def llama_cpp(home, program, flags):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [
        program,
        "-m",
        fetch_weights(*TINY),
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--metrics",
    ]

    def totals():
        metrics = fetch(f"{url}/metrics")
        names = ("prompt_tokens_total", "tokens_predicted_total")
        return [int(re.search(rf"^llamacpp:{name} (\d+)", metrics, re.M)[1]) for name in names]

    with serving([*command, "-c", WINDOW, "-np", 1, "-t", 1], f"{url}/health"):
        for api in APIS:
            before, run = totals(), home.run("llama.cpp", url, api, *flags)
            read, written = (now - then for now, then in zip(totals(), before, strict=True))
            # Its metrics count only the prompt tokens that it had to work through.
            yield report(f"llama.cpp, {api}", run, (read + run["usage"]["cached_tokens"], written))


@contextmanager
def ollama_server(folder, program):
    url = f"http://127.0.0.1:{free_port()}"
    env = os.environ | {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    settings = f"PARAMETER num_ctx {WINDOW}\nPARAMETER num_thread 1\n"
    (folder / "Modelfile").write_text(f"FROM {fetch_weights(*TINY)}\n{settings}")
    with serving([program, "serve"], url, env=env):
        create = [program, "create", "small", "-f", folder / "Modelfile"]
        subprocess.run(create, env=env, check=True, capture_output=True)
        yield url


def ollama(home, program, flags):
    @cache
    def own_count():
        read = written = 0
        for prompt in PROMPTS.values():
            for case in CASES:
                turns = [("system", prompt), ("user", case["input"])]
                body = {
                    "model": "small",
                    "messages": [{"role": role, "content": text} for role, text in turns],
                    "options": {"temperature": 0, "num_predict": CAP},
                    "stream": False,
                }
                reply = json.loads(fetch(f"{url}/api/chat", body))
                read, written = read + reply["prompt_eval_count"], written + reply["eval_count"]
        return read, written

    with ollama_server(home.folder, program) as url:
        for api in APIS:
            yield report(f"Ollama, {api}", home.run("ollama", url, api, *flags), own_count())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-server", type=Path)
    parser.add_argument("--ollama", type=Path)
    parser.add_argument("--stream", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home, flags = Home(Path(folder)), ["--stream"] * options.stream
        servers = {llama_cpp: options.llama_server, ollama: options.ollama}
        results = [ok for run, path in servers.items() if path for ok in run(home, path, flags)]
    sys.exit(0 if results and all(results) else 1)
