"""Whether an imported suite scores as it does in promptfoo.

    python -m benchmarks.promptfoo PATH/TO/promptfoo SUITE.yaml...

Both run against one stand-in, whose reply is drawn by the hash of the messages and the settings. So
scores agree only if the same request was sent, and each assertion decided alike. In a copy of the
suite, the providers become the stand-in, assertions that need a model or have no check are taken
out, and the tests are repeated with a number after their longest variable.
"""

import csv
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import django
import yaml
from django.core.management import call_command

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A throwaway home.
django.setup()

from labapp.catalog.models import LanguageModel
from labapp.console.promptfoo.assertions import _idiom
from labapp.console.promptfoo.suite import read_document
from labapp.lifecycle.controls import create_run, propose
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import Sources
from labapp.workers.execute import execute
from labapp.workers.lease import acquire
from tests.support.provider import ScriptedProvider

COPIES = 10
NO_CHECK = ("similar", "llm-rubric", "python", "latency", "cost", "factuality", "levenshtein")
USUAL = {"temperature": 0, "max_tokens": 1024}
"""What promptfoo sends unless it is told otherwise."""
QUIET = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING")}


def without_models(value):
    def stays(each):
        kind = each.get("type") if isinstance(each, dict) else None
        return _idiom(each["value"]) if kind == "javascript" else kind not in NO_CHECK

    if isinstance(value, dict):
        return {key: without_models(each) for key, each in value.items()}
    return [*map(without_models, filter(stays, value))] if isinstance(value, list) else value


def numbered(variables, number):
    texts = [name for name in variables if isinstance(variables[name], str) and name[:2] != "__"]
    longest = max(texts, key=lambda name: len(variables[name]) * (variables[name][:1] != "{"))
    return variables | {longest: f"{number}. {variables[longest]}"}


def prepare_copy(suite, folder, url):
    shutil.copytree(suite.parent, folder)
    config = without_models(read_document(suite))
    first = config["providers"][0]
    settings = USUAL | (first.get("config", {}) if isinstance(first, dict) else {})
    settings |= {"apiBaseUrl": url, "apiKey": "none"}
    config["providers"] = [{"id": "openai:chat:stand-in", "config": settings}]
    config.pop("outputPath", None)
    if isinstance(tests := config["tests"], list):
        config["tests"] = [
            test | {"vars": numbered(test["vars"], n)} for n in range(COPIES) for test in tests
        ]
    else:
        table = folder / tests.removeprefix("file://")
        rows = list(csv.DictReader(table.read_text().splitlines()))
        with table.open("w", newline="") as file:
            (writer := csv.DictWriter(file, rows[0])).writeheader()
            writer.writerows(numbered(row, n) for n in range(COPIES) for row in rows)
    (folder / "suite.json").write_text(json.dumps(config))
    return folder / "suite.json"


def stand_in(rows):
    """It says some of what the test's checks look for, as words or as JSON."""

    def reply(seen):
        said = {k: seen.body.get(k) for k in ("messages", "temperature", "response_format")}
        said["temperature"] = float(said["temperature"])
        rng = random.Random(json.dumps(said, sort_keys=True))
        asked = " ".join(turn["content"] for turn in seen.body["messages"])
        row = max(rows, key=lambda row: sum(len(v) for v in variables_of(row) if v in asked))
        words, document = ["Well", "12"], {}
        for check in row["__checks"]:
            for kind in ("equals", "contains", "contains_any", "starts_with"):
                words += [check[kind]] if isinstance(check.get(kind), str) else check.get(kind, [])
            schema = check.get("json_schema") or check.get("contains_json") or {}
            for name, rule in schema.get("properties", {}).items():
                usual = {"integer": 3, "boolean": True}.get(rule.get("type"), rng.choice(words))
                document[name] = rule.get("const", rule.get("enum", [usual])[0])
        words = [
            rng.choice([w, w, w.upper()]) for w in rng.sample(words, rng.randint(1, len(words)))
        ]
        text, written = " ".join(words), json.dumps(document or words, ensure_ascii=False)
        return rng.choice([text, text, words[0], f"{text}\n", written, written, f"So: {written}"])

    return reply


def variables_of(row):
    texts = (
        v if isinstance(v, str) else json.dumps(v, separators=(",", ":"))
        for n, v in row.items()
        if n[:2] != "__"
    )
    return tuple(sorted(text.strip() for text in texts))


def their_scores(program, suite):
    results = suite.with_name("results.json")
    command = [program, "eval", "-c", suite, "-o", results, "--no-cache", "--no-write"]
    own = {"PROMPTFOO_CONFIG_DIR": str(suite.parent / ".promptfoo")}
    subprocess.run(command, env=os.environ | QUIET | own, capture_output=True, check=False)
    return {
        (each["promptIdx"], variables_of(each["testCase"]["vars"])): each["score"]
        for each in json.loads(results.read_text())["results"]["results"]
    }


def our_scores(folder, rows):
    protocol = yaml.safe_load((folder / "protocol.yaml").read_text())
    sides = ["baseline", "candidate"] if "candidate" in protocol else ["baseline"]
    data = {key: value for key, value in protocol["data"].items() if key not in ("file", "split")}
    protocol = {"candidate": {"model": "other"}} | protocol | {"method": "compare"}
    protocol["decision"] = {"objective": "quality"}
    protocol["data"] = data | {"heldout": "cases.jsonl"}
    proposal = propose(yaml.safe_dump(protocol, sort_keys=False), Sources(folder))
    run = create_run(proposal, freeze(proposal.experiment), None)
    execute(acquire(run.id))
    return {
        (sides.index(t.stage), variables_of(rows[int(t.case_id.rpartition("-")[2]) - 1])): t.score
        for t in run.trials.filter(stage__in=sides)
    }


def main(program, suites):
    call_command("migrate", verbosity=0)
    provider, differing = ScriptedProvider(), 0
    for name in ("stand-in", "other"):
        LanguageModel.objects.create(name=name, model=name, base_url=provider.url)
    for path in suites:
        with TemporaryDirectory() as temporary:
            suite = prepare_copy(path, Path(temporary, "suite"), provider.url)
            call_command("import", "promptfoo", str(suite))
            cases = (suite.parent / "assay/cases.jsonl").read_text()
            provider.script = stand_in(rows := [*map(json.loads, cases.splitlines())])
            theirs, ours = their_scores(program, suite), our_scores(suite.parent / "assay", rows)
        apart = [key for key, score in ours.items() if abs(score - theirs[key]) > 1e-9]
        print(
            f"== {path.parent.name}: {len(ours) - len(apart)} of {len(ours)} agree, at "
            f"{len(set(ours.values()))} values, with mean {sum(ours.values()) / len(ours):.2f}."
        )
        for key in apart:
            print(f"   {key}: {ours[key]} here, {theirs[key]} there")
        differing += len(apart)
    provider.close()
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], [*map(Path, sys.argv[2:])]))
