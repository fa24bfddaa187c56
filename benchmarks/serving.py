"""Starting a model server on loopback, for the benchmarks that need a real one."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

from labapp.base.process import free_port
from labapp.demo.server import MODEL, QUANTISATION, fetch_weights

TINY = "HuggingFaceTB/SmolLM2-360M-Instruct", "Q8_0"


def fetch(url, body=None):
    data = body and json.dumps(body).encode()
    with build_opener(ProxyHandler({})).open(url, data, timeout=1800) as response:
        return response.read().decode()


@contextmanager
def serving(command, ready_at, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet, **options) as server:
        try:
            while not answers(ready_at):
                assert server.poll() is None, f"{command[0]} has stopped"
                time.sleep(0.2)
            yield
        finally:
            server.terminate()


def answers(url):
    try:
        return fetch(url) is not None
    except OSError:
        return False


@contextmanager
def local_model(model=MODEL, quantisation=QUANTISATION):
    """The address of the demo's server, with this model."""
    fetch_weights(model, quantisation)
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = ["--model", model, "--quantisation", quantisation]
    with serving([sys.executable, "-m", "labapp.demo.server", port, *flags], f"{url}/health"):
        yield f"{url}/v1"
