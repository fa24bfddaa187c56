"""What a release's fixtures are made from: a repository's files, protocols and cases."""

import json
import shutil

import yaml

from tests.methods.core.scoring.judges.scripts import RUBRIC
from tests.methods.rewrite import world as inns
from tests.methods.tasks.repository import scripts as repository
from tests.methods.tasks.repository import test_agents as agents
from tests.support.world import PROMPT, RULES, tickets

SIZES = {"train": 12, "validation": 8, "heldout": 24}
IDLE = "Take as long as you need over each form, and keep the handbook in mind all day long.\n"
ARGUMENTS = {"queue": {"type": "string"}, "urgent": {"type": "boolean", "default": False}}
TOOL = {
    "name": "route",
    "description": "Puts the ticket in a queue.",
    "parameters": {"type": "object", "properties": ARGUMENTS, "required": ["queue"]},
}
APP = dict.fromkeys(("route.md", "applied.md", "branched.md"), PROMPT) | {
    "long.md": PROMPT + RULES + IDLE,
    "route.py": f'MODEL = "small"\nSYSTEM = """{PROMPT}"""\n',
    "tools.json": json.dumps([{"type": "function", "function": TOOL}], indent=1) + "\n",
}
SHOP = f'''"""A function as the target. With SHOP_DOWN set, it fails part of the way through."""

import os

import assay

PROMPT, RULES = {PROMPT!r}, {RULES!r}


def answer(input, files):
    if os.environ.get("SHOP_DOWN") and "15 about" in input:
        raise ConnectionError("The shop is down.")
    rules = [line for line in files["prompt"].splitlines() if input.split()[-2] in line]
    return rules[0].split()[-1].rstrip(".") if rules else "general"


def run():
    protocol = {{
        "question": "Does the function route better?",
        "method": "compare",
        "models": {{"target": answer}},
        "baseline": {{"text": {{"prompt": PROMPT}}}},
        "candidate": {{"text": {{"prompt": PROMPT + RULES}}}},
        "data": {{"heldout": {tickets("function", 24)!r}}},
        "scorer": "exact",
        "budget": {{"calls": 200}},
    }}
    return assay.run(protocol, concurrency=1)
'''


def protocols():
    def on_tickets(method, cases, file="route.md", **changes):
        return {
            "question": f"Does {method} route better?",
            "method": method,
            "models": {"target": "small", "optimizer": "small"},
            "baseline": {"repo": "app", "files": [file], "protected": ["Never promise a refund."]},
            "data": {split: f"cases/{cases}-{split}.jsonl" for split in SIZES},
            "budget": {"calls": 2000, "usd": 5},
        } | changes

    def with_rules(cases, file="route.md", **changes):
        draft = {"candidate": {"text": {file: PROMPT + RULES}}}
        return on_tickets("compare", cases, file, **draft | changes)

    def held_out(cases, **changes):
        return with_rules(cases, data={"heldout": f"{cases}.jsonl"}, **changes)

    racers = ["fewshot", {"name": "ace", "batch_size": 4}, "evolve"]
    return {
        "compare": with_rules("compare", guardrails=[{"check": "answered", "floor": 0.9}]),
        "cost": with_rules("cost", decision={"objective": "cost", "loss_limit": 0.2}),
        "conditions": with_rules("conditions", options={"no_instructions": True}),
        "judged": with_rules("judged", scorer=RUBRIC, aa=False)
        | {"models": {"target": "small", "judge": "judge"}},
        "application": with_rules("application", models={"target": "shop"}),
        "dataset": with_rules("dataset", data={"dataset": "tickets"}),
        "applied": on_tickets("fewshot", "applied", "applied.md", options={"k": [3]}),
        "branched": with_rules("branched", "branched.md"),
        "fewshot": on_tickets("fewshot", "fewshot", options={"k": [3]}),
        "ace": on_tickets("ace", "ace", options={"batch_size": 4}),
        "evolve": on_tickets("evolve", "evolve", options={"attempts": 2}),
        "gepa": on_tickets("gepa", "gepa", options={"iterations": 4}),
        "race": on_tickets("race", "race", options={"methods": racers}),
        "mce": on_tickets("mce", "mce", options={"iterations": 1})
        | {"models": {"target": "copier", "optimizer": "builder"}},
        "rewrite": {
            "question": "Which profile finds the inn?",
            "method": "rewrite",
            "options": {"corpus": "corpus.jsonl", "qrels": "qrels.txt", "profiles": ["few_shot"]},
            "models": {"target": "rewriter"},
            "data": {"validation": "turns-validation.jsonl", "heldout": "turns-heldout.jsonl"},
            "budget": {"calls": 500},
        },
        "research": {
            "question": "The figure x is large.",
            "method": "research",
            "options": {"literature": False},
            "models": {"agent": "scientist"},
            "budget": {"calls": 20},
        },
        "repository": {
            "question": "Does the agent note its changes once it is told to?",
            "method": "compare",
            "task": "repository",
            "models": {"target": "coder"},
            "baseline": {"text": {"AGENTS.md": "Fix the bug.\n"}},
            "candidate": {"text": {"AGENTS.md": repository.LESSONS["changelog"]}},
            "data": {"heldout": "tasks.jsonl"},
            "guardrails": [{"check": "changelog", "floor": 0.9}],
            "budget": {"calls": 200},
        },
        "trim": on_tickets("trim", "trim", "long.md", scorer="exact")
        | {"decision": {"objective": "cost", "loss_limit": 0.4}},
        "measure": on_tickets("measure", "measure", "long.md", scorer="exact")
        | {"guardrails": [{"check": "score", "floor": 0.5}]},
        "model": on_tickets("compare", "model", "long.md", scorer="exact")
        | {"candidate": {"model": "cheap"}, "decision": {"loss_limit": 0.4}},
        "human": with_rules("human", scorer="human"),
        "early": held_out("early", scorer="exact", decision={"stop_early": True}),
        "grouped": held_out("grouped", scorer="exact")
        | {"data": {"heldout": "grouped.jsonl", "columns": {"weight": "importance"}}},
        "lost-slice": held_out("lost-slice", scorer="exact")
        | {"candidate": {"text": {"route.md": PROMPT + RULES.replace("general", "sales")}}},
        "contains": held_out("contains", scorer="contains"),
        "checks": held_out("checks", scorer={"name": "checks", "checks": [{"max_words": 3}]}),
        "tools": held_out("tools", scorer="tool_call", models={"target": "caller"})
        | {"baseline": {"repo": "app", "files": ["route.md"], "tools": "tools.json"}},
        "code": with_rules("code", "route.py#SYSTEM", scorer="exact"),
        "edited": with_rules("edited", scorer="exact", data={"dataset": "edited"}),
        "conversations": with_rules("", scorer="exact", data={"dataset": "conversations"}),
        "log": with_rules("log", scorer="exact", data={"dataset": "log"}),
        "agent": {
            "question": "Does our own agent follow the rule?",
            "method": "compare",
            "task": {"name": "repository", "agent": {"use": "mine", "turns": 2}},
            "models": {"target": "shell"},
            "baseline": {"text": {"AGENTS.md": agents.IDLE}},
            "candidate": {"text": {"AGENTS.md": agents.IDLE + agents.RULE}},
            "data": {"heldout": "sums.jsonl"},
            "budget": {"calls": 100},
        },
    }


def rows():
    """The files of cases that are not plain tickets, by name."""

    def with_system_turns(name):
        return [
            (f"{PROMPT}The customer's number is {7000 + n}.", ticket)
            for n, ticket in enumerate(tickets(name, 40))
        ]

    def turns(system, ticket):
        return [{"role": "system", "content": system}, {"role": "user", "content": ticket["input"]}]

    def call(ticket):
        return {"name": "route", "arguments": {"queue": ticket["expected"]}}

    return {
        "tickets": tickets("uploaded", 60),
        "edited": tickets("edited", 60),
        "early": tickets("early", 120),
        "lost-slice": tickets("lost", 48),
        "grouped": [
            ticket | {"group": f"g{n // 2}", "slice": ["en", "cy"][n % 2], "importance": 1 + n % 3}
            for n, ticket in enumerate(tickets("grouped", 40))
        ],
        # Half a word, which the second release's `contains` accepts.
        "contains": [t | {"expected": t["expected"][:4]} for t in tickets("contains", 24)],
        "checks": [
            {"input": t["input"], "checks": [{"contains": t["expected"], "name": "queue"}]}
            for t in tickets("checks", 24)
        ],
        "tools": [ticket | {"expected": call(ticket)} for ticket in tickets("tools", 24)],
        "conversations": [
            {"messages": turns(system, ticket), "expected": ticket["expected"]}
            for system, ticket in with_system_turns("conversation")
        ],
        "log": [
            {
                "request": {"model": "small", "messages": turns(system, ticket)},
                "response": {
                    "choices": [{"message": {"role": "assistant", "content": ticket["expected"]}}]
                },
            }
            for system, ticket in with_system_turns("logged")
        ],
        "sums": agents.tasks(*range(10)),
    }


def write_protocols(folder):
    turns = list(inns.records())
    files = {
        "corpus.jsonl": inns.jsonl(inns.passages()),
        "qrels.txt": inns.qrels(),
        "turns-validation.jsonl": inns.jsonl(turns[:12]),
        "turns-heldout.jsonl": inns.jsonl(turns[12:60]),
        "tasks.jsonl": inns.jsonl(repository.TASKS[:10]),
        "shop.py": SHOP,
        "agent": agents.PROGRAM,
    } | {f"{name}.jsonl": inns.jsonl(cases) for name, cases in rows().items()}
    for name, protocol in protocols().items():
        files[f"{name}.yaml"] = yaml.safe_dump(protocol, sort_keys=False)
        for split, path in protocol.get("data", {}).items():
            if str(path).startswith("cases/"):  # Its own, so that each run has a first look.
                files[path] = inns.jsonl(tickets(f"{name}-{split}", SIZES[split]))
    for name in ("project", "hidden"):
        shutil.copytree(repository.EXAMPLE / name, folder / name)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "agent").chmod(0o755)
