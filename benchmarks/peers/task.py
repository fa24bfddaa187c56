"""An example's prompt, cases and scorer, as the peers' optimisers are given them."""

import csv
import sys
from pathlib import Path

import yaml

from methods.core.scoring.documents import JsonMatch
from methods.core.scoring.text import Choice

url, folder, search_calls = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
protocol = yaml.safe_load((folder / "protocol.yaml").read_text())
prompt = (folder / protocol["baseline"]["files"][0]).read_text()
cases = {
    split: list(csv.DictReader((folder / file).read_text().splitlines()))
    for split, file in protocol["data"].items()
}
named = protocol["scorer"]
score = (JsonMatch(name=named) if named == "json" else Choice(**named)).score
WRITER_TOKENS = 700


def report(scores, calls, found):
    print(f"{found}\n\nHeld-out {sum(scores) / len(scores):.1%}, after {calls} calls of search.")
