"""The agent loop, with a scripted model, the real journal and the real sandbox."""

import pytest

from labapp.journal.stopping import Halt
from methods.agent import (
    COMMON_TOOLS,
    REPLACE_TEXT,
    Agent,
    AgentBudget,
    Arguments,
    Ending,
    Finish,
    Tool,
)
from methods.core.workspace import Workspace
from tests.labapp.sandbox.support import Driven
from tests.support.provider import Http, Say

FINISH = ("finish", {"answer": "done"})


def calls(*listed):
    return Say(None, tool_calls=list(listed))


def by_turn(*replies):
    def script(seen):
        turn = sum(message["role"] == "assistant" for message in seen.body["messages"])
        return replies[min(turn, len(replies) - 1)]

    return script


@pytest.fixture
def drive(project, monkeypatch):
    def start(script, budget=None, **settings):
        project.provider.script = script

        async def search(lab):
            workspace = await Workspace.of(lab.store, {"data/given.txt": b"given"})
            agent = Agent(lab, "agent", "agent", "Work.", workspace)
            vars(agent).update(settings, budget=budget or agent.budget)
            return agent, await agent.run("Go.")

        return Driven(project, monkeypatch, search).go()

    return start


def outputs(agent):
    return [message["content"] for message in agent.messages if message["role"] == "tool"]


def test_a_passage_is_replaced_only_where_it_is_unmistakable(drive):
    def edit(old, new):
        return "replace_text", {"path": "a.md", "old": old, "new": new}

    start = ("write_file", {"path": "a.md", "content": "one\r\ntwo\r\naaa"})
    edits = [edit("one\ntwo", "1\n2"), edit("aa", "b"), edit("Aaa", "3"), edit("", "end")]
    script = by_turn(calls(start, *edits, ("read_file", {"path": "a.md"}), ("finish", {})))
    agent, _ = drive(script, tools=[*COMMON_TOOLS, REPLACE_TEXT]).returned
    *_, twice, missing, _, text, _ = outputs(agent)
    assert "more than once" in twice and "does not have that passage" in missing
    assert missing.endswith("Its nearest line is:\naaa")
    assert text == "1\r\n2\r\naaa\r\nend\r\n"


def test_an_agent_is_told_when_it_repeats_a_call_that_failed(drive):
    edit = "replace_text", {"path": "a.md", "old": "", "new": "A rule."}
    script = by_turn(calls(edit), calls(edit, ("finish", {})))
    agent, _ = drive(script, tools=[*COMMON_TOOLS, REPLACE_TEXT]).returned
    first, second, _ = outputs(agent)
    assert first.endswith("use write_file.") and second.endswith("so do something else.")


def test_an_agent_writes_runs_reads_and_finishes(drive):
    code = "open('out.txt', 'w').write(open('data/given.txt').read().upper())"
    driven = drive(
        by_turn(
            calls(("write_file", {"path": "./a.py", "content": code, "note": "why"})),
            calls(("run_python", {"argv": ["a.py"]}), ("list_files", {})),
            calls(("read_file", {"path": "/workspace/out.txt"})),
            calls(FINISH, ("write_file", {"path": "late", "content": ""})),
        )
    )
    agent, ending = driven.returned
    assert ending == Ending("finished", "done")
    assert outputs(agent)[1:4] == [
        "Exit code: 0\nFiles written: out.txt",
        "a.py\ndata/given.txt\nout.txt",
        "GIVEN",
    ]
    assert "late" not in agent.workspace.files
    first = driven.run.steps.get(key="search/agent/turn/1/tool/0")
    assert first.request["arguments"]["note"] == "why"


def test_a_bad_call_comes_back_as_an_error_to_act_on(drive):
    bad = {
        "Did you mean 'read_file'?": ("readfile", {}),
        "content: Field required": ("write_file", {"path": "data/x"}),
        "argv: Input should be a valid array": ("run_python", {"argv": "a.py"}),
        "Call read_file(path, offset) with a JSON object": ("read_file", ["x"]),
        "not a path inside the workspace": ("read_file", {"path": "../x"}),
        "There is no file": ("read_file", {"path": "absent"}),
        "both a file and a folder": ("write_file", {"path": "data/given.txt/x", "content": ""}),
        "read-only. You may write: data": ("write_file", {"path": "database", "content": ""}),
    }
    agent, ending = drive(by_turn(calls(*bad.values()), calls(FINISH)), writable=["data"]).returned
    for words, output in zip(bad, outputs(agent), strict=False):
        assert output.startswith("Error: ") and words in output
    assert ending.reason == "finished"


def test_malformed_arguments_are_not_sent_back_to_the_provider(drive, project):
    broken = [{"id": "1", "function": {"name": "finish", "arguments": '{"answer": '}}]
    agent, _ = drive(by_turn(Say(None, extra={"tool_calls": broken}), calls(FINISH))).returned
    assert "Invalid JSON" in outputs(agent)[0]
    sent = project.provider.requests[1].body["messages"][2]
    assert sent["tool_calls"][0]["function"]["arguments"] == "{}"


LOOK = calls(("list_files", {}), ("list_files", {}))
SLEEP = calls(("run_python", {"argv": ["-c", "import time; time.sleep(50)"]}))
CUT_OFF = Say(None, "length", [("write_file", {"path": "half", "content": ""})])


@pytest.mark.parametrize(
    ("reply", "budget", "reason", "turns", "tool_calls"),
    [
        (LOOK, {"turns": 2}, "turns", 2, 4),
        (LOOK, {"tool_calls": 3}, "tool_calls", 2, 3),
        (SLEEP, {"seconds": 1.5}, "time", 1, 1),
        ("I am thinking.", {}, "stalled", 3, 0),
        (CUT_OFF, {}, "stalled", 3, 0),
        (Http(400, "context length exceeded"), {}, "too_long", 2, 0),
    ],
)
def test_the_ending_says_why(drive, reply, budget, reason, turns, tool_calls):
    agent, ending = drive(lambda seen: reply, AgentBudget(**budget)).returned
    assert (ending.reason, agent.turns, agent.tool_calls) == (reason, turns, tool_calls)


def test_old_output_is_shortened_in_the_prompt_and_stored_whole(drive, project):
    write = calls(("write_file", {"path": "long", "content": "x" * 5000}))
    read = calls(("read_file", {"path": "long"}))
    run = drive(by_turn(write, *[read] * 20, calls(FINISH))).run
    sent = project.provider.requests[-1].body["messages"]
    sizes = [len(message["content"]) for message in sent if message["role"] == "tool"]
    assert sizes[1] < 700 and sizes[-8:] == [5000] * 8
    assert run.steps.get(key="search/agent/turn/2/tool/0/result").result["output"] == "x" * 5000


def test_a_methods_tools_and_prompt_survive_a_resume(drive, project):
    class Count(Arguments, frozen=True):
        by: int

    paused = []

    async def count(agent, key, given):
        agent.total = getattr(agent, "total", 0) + given.by
        if agent.total == 4 and not paused:
            paused.append(key)
            raise Halt("paused", "")
        return Finish(str(agent.total)) if agent.total == 6 else "More."

    tools = [*COMMON_TOOLS, Tool("finish", "Count.", Count, count)]
    driven = drive(lambda seen: calls(("finish", {"by": 2})), tools=tools, system=lambda: "Count.")
    assert driven.run.status == "paused"
    assert driven.go().returned[1] == Ending("finished", "6")
    assert [seen.system for seen in project.provider.requests] == ["Count."] * 3


def test_a_model_without_function_calling_uses_json_in_text(drive, project):
    project.model("scripted", tools=False)
    script = by_turn('{"tool": "list_files"}', '{"tool": "finish", "arguments": {"answer": "a"}}')
    assert drive(script).returned[1] == Ending("finished", "a")
    assert project.provider.requests[1].last == "The tool returned:\ndata/given.txt"
