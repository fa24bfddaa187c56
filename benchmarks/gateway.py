"""What the gateway adds to one call: `python -m benchmarks.gateway`.

A function in a real run makes each call twice, in turn: straight to a scripted provider on
loopback, which answers at once, and through the gateway. Both keep their connection, and calls
are 10 ms apart.
"""

import json
import os
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from statistics import median, quantiles
from urllib.parse import urlsplit

HOME = tempfile.TemporaryDirectory()
os.environ["ASSAY_HOME"] = HOME.name

import subprocess
import sys
from pathlib import Path

import assay
from tests.support.any_api import AnyApi

CASES, TURNS = 10, 20
SIZES = {"A question of 1 kB": (1_000, False), "An agent's streamed turn of 50 kB": (50_000, True)}


def seconds_for(connection, key, body):
    time.sleep(0.01)  # So that what is left of the last call falls into neither time.
    began = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {key}"})
    response = connection.getresponse()
    assert response.read() and response.status == 200
    return time.perf_counter() - began


def measure(provider, size, stream):
    added = []

    def converse(input, files, gateway):
        urls = (provider.url, gateway["base_url"])
        direct, through = (HTTPConnection(urlsplit(url).netloc) for url in urls)
        turns = [{"role": "system", "content": f"{input} {files} " + "word " * (size // 5)}]
        with closing(direct), closing(through):
            for turn in range(TURNS):
                turns.append({"role": "user", "content": f"Turn {turn}."})
                body = json.dumps({"model": "m", "messages": turns, "stream": stream}).encode()
                times = [seconds_for(each, gateway["api_key"], body) for each in (direct, through)]
                added.append(1000 * (times[1] - times[0]))
        return "Done."

    protocol = {
        "question": f"What is added to {size} bytes?",
        "method": "compare",
        "models": {"target": converse, "gateway": "m"},
        "baseline": {"text": {"prompt": "One."}},
        "candidate": {"text": {"prompt": "Another."}},
        "data": {"heldout": [{"input": f"case {n}", "expected": "Done."} for n in range(CASES)]},
        "budget": {"calls": 10_000},
    }
    assert assay.run(protocol, concurrency=1).status == "finished"
    return added


def main():
    with closing(AnyApi()) as provider, HOME:
        prices = ["--input-price", "1", "--output-price", "2"]
        model = ["model", "add", "m", "--model", "m", "--base-url", provider.url, *prices]
        subprocess.run([Path(sys.executable).with_name("assay"), *model], check=True)
        for name, (size, stream) in SIZES.items():
            added = measure(provider, size, stream)
            print(
                f"{name}: {median(added):.1f} ms in the median of {len(added)} calls, and "
                f"{quantiles(added, n=20)[-1]:.1f} ms at the 95th percentile."
            )


if __name__ == "__main__":
    main()
