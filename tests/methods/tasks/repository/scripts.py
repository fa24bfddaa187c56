"""The shipped example, with a scripted agent that follows only the conventions it is told of."""

import shutil

import yaml

from tests.methods.core.scoring.judges.scripts import fenced_part, rating
from tests.methods.evolve.scripts import with_optimizer
from tests.support import ROOT
from tests.support.provider import Say

EXAMPLE = ROOT / "examples/agent-instructions"
TASKS = yaml.safe_load((EXAMPLE / "tasks.yaml").read_text())
SETTINGS = yaml.safe_load((EXAMPLE / "protocol.yaml").read_text())
LESSONS = {
    "changelog": "Note each change in CHANGELOG.md, under Unreleased.\n",
    "regression": "Add a regression test that fails without your change.\n",
}
NOTE_IT = "sed -i 's/^## Unreleased$/&\\n\\n- A fix./' CHANGELOG.md"
TEST = """import unittest
from pathlib import Path


class Changed(unittest.TestCase):
    def test_it(self):
        self.assertEqual(Path({path!r}).read_text(), {text!r})
"""


def agent(seen):
    """It is handed each fix by this script. What else it does depends on its instructions."""
    task = next(each for each in TASKS if each["task"] == seen.body["messages"][1]["content"])
    [(path, text)] = task["solution"]["files"].items()
    calls = [("write_file", {"path": path, "content": text})]
    if "CHANGELOG.md" in seen.system:
        calls.append(("run_command", {"command": NOTE_IT}))
    if "regression test" in seen.system:
        test = TEST.format(path=path, text=text)
        calls.append(("write_file", {"path": "test_fix.py", "content": test}))
    return Say(tool_calls=[*calls, ("finish", {"answer": "Fixed."})])


def judge(seen):
    work = fenced_part(seen, "work")
    added = next(line for line in work.splitlines() if line[:1] == "+" and line[:3] != "+++")
    return rating(seen, 0 if "TODO" in work else 0.5 if "DEBUG" in work else 1, added)


def teach(text, opening):
    criteria = opening["training"]["criteria"]
    return text + LESSONS[min(LESSONS, key=criteria.get)]


def script(edit=teach):
    return with_optimizer(edit, lambda seen: judge(seen) if seen.shape else agent(seen))


def install(project, train=2, validation=2, heldout=10):
    """Copy the example into the project, and give its settings with a few of its tasks."""
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)
    project.commit({"AGENTS.md": (EXAMPLE / "instructions/AGENTS.md").read_text()})
    project.provider.script = script()
    tasks = iter(TASKS)
    for split, number in {"train": train, "validation": validation, "heldout": heldout}.items():
        project.cases(split, [next(tasks) for _ in range(number)])
    kept = {key: SETTINGS[key] for key in ("question", "task", "scorer", "guardrails")}
    return kept | {"baseline": SETTINGS["baseline"] | {"dir": None, "repo": "app"}}
