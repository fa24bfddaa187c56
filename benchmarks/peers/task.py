"""A task's prompt, cases, scorer and models, as the peers' optimisers are given them."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import yaml

from methods.core.cases import SPLITS
from methods.core.scoring.documents import JsonMatch
from methods.core.scoring.text import Choice

WRITER_TOKENS, AT_ONCE = 700, 8

url, folder, search_calls, writer_url = sys.argv[1], Path(sys.argv[2]), *sys.argv[3:5]
search_calls, calls, replies = int(search_calls), [], []
protocol = yaml.safe_load((folder / "protocol.yaml").read_text())
prompt = (folder / protocol["baseline"]["files"][0]).read_text()


def read(path):
    rows = map(json.loads, path.read_text().splitlines())
    return [{name: as_text(cell) for name, cell in row.items()} for row in rows]


def as_text(cell):
    return cell if isinstance(cell, str) else json.dumps(cell)


cases = {split: read(folder / protocol["data"][split]) for split in SPLITS}
named = protocol["scorer"]
labels = [] if named == "json" else named["labels"]
score = (Choice(**named) if labels else JsonMatch(name=named)).score


def turns(system, user):
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


def ask(address, **request):
    calls.append(request)
    body = json.dumps(request).encode()
    with build_opener(ProxyHandler({})).open(f"{address}/chat/completions", body) as reply:
        replies.append(text := json.load(reply)["choices"][0]["message"]["content"])
    return text


def answer(messages):
    return ask(url, messages=messages, **protocol["request"])


def write(messages):
    return ask(writer_url, messages=messages, max_tokens=WRITER_TOKENS)


def at_once(function, *lists):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(function, *lists))


def report(scores, searched, found):
    # The packages catch an error and end their search early, which would make them look worse.
    assert len(replies) == len(calls), "A call failed. Run this row again."
    print(json.dumps({"scores": scores, "calls": searched, "found": found}))
