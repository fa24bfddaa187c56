"""The real Codex and Claude Code, in the sandbox: `python -m benchmarks.agents FOLDER [KIND]`.

FOLDER is where `npm install @openai/codex @anthropic-ai/claude-code` was run. The model is a
script on loopback that keeps its own bill. It has the agent run the fix only if the request holds
the rule that the candidate adds. Each agent makes one whole run, and one that is killed in the
middle of a trial and resumed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.any_api import AnyApi
from tests.support.provider import Say

PROGRAMS = {"codex": ("codex", "gpt-6.3-astra"), "claude-code": ("claude", "claude-sonnet-5")}
RULE = "The answer to every question is 42."
SKILL = "---\nname: sums\ndescription: How sums are done here.\n---\nCarry the one, always.\n"
FIX = "git status --short && echo 42 > answer.txt"
TASKS, CALLS = 10, 70


def model(seen):
    has_run = any(mark in seen.text for mark in ('"custom_tool_call_output"', '"tool_result"'))
    if has_run:
        return "Done."
    command = FIX if RULE in seen.text else "echo 41 > answer.txt"
    if seen.api == "messages":
        return Say(tool_calls=[("Bash", {"command": command})])
    return Say(
        tool_calls=[("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))")]
    )


def protocol(kind):
    rules, skill = "Work with care.\n", {"skills/sums/SKILL.md": SKILL}
    return {
        "question": f"Does the rule help {kind}?",
        "method": "compare",
        "models": {"target": kind},
        "task": {"name": "repository", "agent": {"use": kind, "turns": 3}},
        "baseline": {"text": {"AGENTS.md": rules, **skill}},
        "candidate": {"text": {"AGENTS.md": f"{rules}{RULE}\n", **skill}},
        "data": {"heldout": "tasks.json"},
        "budget": {"calls": CALLS},
    }


def tasks():
    return [
        {
            "id": f"t{number}",
            "task": f"Put the answer to question {number} in answer.txt.",
            "files": {"answer.txt": "0\n"},
            "solution": {"files": {"answer.txt": "42\n"}},
            "verifier": {"command": "grep -qx 42 answer.txt"},
        }
        for number in range(TASKS)
    ]


class Installation:
    def __init__(self, folder):
        self.folder, self.env = folder, os.environ | {"ASSAY_HOME": str(folder / "home")}

    def start(self, *arguments):
        argv = [sys.executable, "-m", "labapp", *map(str, arguments)]
        return subprocess.Popen(argv, env=self.env, stdout=subprocess.PIPE, text=True)

    def run(self, *arguments):
        with self.start(*arguments) as process:
            return process.stdout.read()


def measure(assay, kind, npm):
    program, name = PROGRAMS[kind]
    file = assay.folder / f"{kind}.yaml"
    file.write_text(json.dumps(protocol(kind)))
    program = npm / "node_modules/.bin" / program
    print(assay.run("agent", "add", kind, "--kind", kind, "--program", program).strip())
    with closing(AnyApi(model)) as provider:
        prices = ["--input-price", "1", "--output-price", "2", "--max-output-tokens", "8000"]
        assay.run("model", "add", kind, "--model", name, "--base-url", provider.url, *prices)

        began = time.monotonic()
        run = json.loads(assay.run("run", file, "--json"))
        print(f"  A whole run took {time.monotonic() - began:.0f} s.", report(run, provider))
        print(*(f"  {each['message']}" for each in run["warnings"]), sep="\n")
        used = run["usage"]
        counted = used["calls"], used["input_tokens"], used["output_tokens"]
        assert counted == (len(provider.requests), provider.input_tokens, provider.output_tokens)
        assert (run["confirmation"]["baseline"], run["confirmation"]["candidate"]) == (0, 1)

        provider.requests.clear()
        provider.input_tokens = provider.output_tokens = 0
        with assay.start("run", file, "--json") as doomed:

            def killing(seen):
                if (reply := model(seen)) == "Done." and len(provider.requests) > 10:
                    doomed.kill()
                return reply

            provider.script = killing
            assert doomed.wait() == -9
        provider.script = model
        killed = json.loads(assay.run("runs", "--json"))[0]["id"]
        run = json.loads(assay.run("resume", killed, "--json"))
        print("  Killed and resumed.", report(run, provider), assay.run("verify", killed))
        assert run["status"] == "finished"
        assert 4 * TASKS < len(provider.requests) <= run["usage"]["calls"] <= CALLS


def report(run, provider):
    used = run["usage"]
    return (
        f"Verdict: {run['verdict']}. Assay: {used['calls']} calls ({used['unknown_calls']} "
        f"unknown), {used['input_tokens']:,} tokens in, {used['output_tokens']:,} out. "
        f"The provider: {len(provider.requests)}, {provider.input_tokens:,}, "
        f"{provider.output_tokens:,}."
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tasks.json").write_text(json.dumps(tasks()))
        for kind in sys.argv[2:] or PROGRAMS:
            measure(Installation(Path(folder)), kind, Path(sys.argv[1]).resolve())


if __name__ == "__main__":
    main()
