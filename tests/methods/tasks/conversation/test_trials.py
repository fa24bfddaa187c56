import json
import os

import pytest

import assay as library
from labapp.evidence.verify import verify
from labapp.runs.models import Run, heldout_details
from methods.core.errors import AssayError
from tests.methods.core.scoring.judges.scripts import SPECIFIC, rating
from tests.methods.tasks.conversation.shop import (
    CASES,
    FILES,
    STOP,
    agent,
    customer,
    is_user,
    playing,
    scores,
    shop,
    turns,
)
from tests.support.provider import Say
from tests.support.world import spelled

TASK = {"name": "conversation", "tools": "shop.py:Shop", "max_turns": 3, "max_rounds": 3}


def stalling(seen):
    return "One moment."


def chatty(verdict):
    def script(seen):
        said = verdict if "The chat is over" in seen.last else customer(seen)
        return "Lovely weather." if said == STOP else said

    return script


def leaves(seen):
    if "The chat is over" in seen.last:
        return "UNANSWERED"
    return STOP if seen.last == "Which order?" else customer(seen)


def announcing(seen):
    """It says that it will act, and does so when it is next spoken to."""
    turns = seen.body["messages"]
    if len(turns) == 4:
        return "Let me look into that."
    seen.body["messages"] = turns[:4] + turns[6:]
    return agent(seen)


def hasty(seen):
    if "The chat is over" in seen.last:
        return "WAITING" if "look into" in seen.last or "One moment" in seen.last else "DONE"
    return customer(seen)


def looping(seen):
    return Say(None, tool_calls=[("look_up", {"order": 1})])


ENDINGS = [
    (agent, lambda seen: "", None, "broke off"),
    (agent, leaves, None, "broke off"),
    (agent, lambda seen: seen.system.split("scenario>")[1][:-2], None, "gave away"),
    (agent, chatty("DONE"), None, "never ended"),
    (agent, chatty("WAITING"), None, "went on though nothing was amiss"),
    (agent, chatty("What a day!"), None, "never ended"),
    (stalling, chatty("WAITING"), 0, "unfinished"),
    (announcing, hasty, 1, ""),
    (looping, customer, 0, "tool_loop"),
    (lambda seen: "", customer, 0, "empty"),
    (agent, lambda seen: customer(seen) + (STOP if "Which" in seen.last else ""), 1, ""),
]


def test_only_the_agents_own_fault_is_its_failure(project):
    items = [each["item"] for case in CASES[: len(ENDINGS)] for each in case["state"].values()]

    def script(seen):
        [(its_agent, its_user, *_)] = [
            each for item, each in zip(items, ENDINGS, strict=True) if f" {item}" in seen.text
        ]
        return playing(its_agent, its_user)(seen)

    settings = shop(project, script, CASES[: len(ENDINGS)], method="measure", task=TASK)
    project.commit({"support.md": "Call look_up first."})
    run = project.run(**settings)
    found = run.trials.order_by("position").values_list("score", "flaw")
    assert list(found) == [(score, "" if score is None else why) for *_, score, why in ENDINGS]
    lost = " ".join(each.message for each in run.findings if each.code == "conversation_lost")
    assert all(why in lost for *_, score, why in ENDINGS if score is None) and verify(run)
    assert not any("You bought" in s.text for s in project.provider.requests if not is_user(s))


def test_a_saving_is_neither_the_users_nor_won_by_losing_conversations(project):
    def tires(seen):
        return "" if "helmet" in seen.system and "I have this" in seen.last else customer(seen)

    decision = {"objective": "cost", "loss_limit": 0.5}
    run = project.run(**shop(project, playing(customer=tires), decision=decision))
    assert ("conversation_lost", "inconclusive") in [(f.code, f.effect) for f in run.findings]
    agents = [s for s in project.provider.requests if not is_user(s)]
    billed = sum(s.billed_input + s.billed_output for s in agents)
    assert sum(run.trials.values_list("tokens", flat=True)) == billed < run.usage.spend.tokens


MORE_TOOLS = """
    def secret(self): raise SystemExit
    def crash(self, order): return self.nothing
    def hang(self, order): __import__("time").sleep(5)
"""


def test_mistakes_go_back_to_the_agent_and_a_broken_tool_is_unknown(project):
    calls = [("secret", {}), ("look_up", {"order": "x"}), ("look_up", {"order": 1, "why": 2})]
    calls += [("look_up", {"order": 1}), ("cancel", {"order": 2}), ("cancel", {"order": 1})]
    calls += [("cancel", {"order": json.loads("[" * 400 + "]" * 400)})]

    def script(seen):
        if seen.body["messages"][-1]["role"] == "tool":
            return "Done."
        return Say(None, tool_calls=calls if seen.last == "all" else [(seen.last, {"order": 1})])

    canned = [{"name": "cancel", "arguments": {"order": 2}, "result": {"ok": True}}]
    cases = [
        {"user_turns": [said], "state": {}, "tool_results": canned, "checks": [{"max_calls": 7}]}
        for said in ("all", "crash", "hang", *map(spelled, range(7)))
    ]
    task = TASK | {"timeout_seconds": 0.5}
    settings = shop(
        project, script, cases, method="measure", task=task, models={"target": "scripted"}
    )
    tools = [*json.loads(FILES["tools.json"]), {"name": "crash"}, {"name": "hang"}]
    project.commit({"tools.json": json.dumps(tools)})
    project.write({"shop.py": FILES["shop.py"] + MORE_TOOLS})
    run = project.run(**settings)
    assert scores(run, "baseline") == [1, None, None, *[1] * 7]
    assert "2 held-out conversations, a tool crashed or hung" in run.findings[0].message
    results = [call["result"] for call in turns(run, "baseline")[1]["calls"]]
    starts = [
        "There is no such",
        "Wrong arguments: $.order",
        "Wrong arguments: got",
        "There is no o",
    ]
    assert all(map(str.startswith, results, [*starts, '{"ok": true}', "There is no order 1."]))


@pytest.mark.parametrize(
    ("changes", "case", "message"),
    [
        ({}, {"checks": [{"called": "cancle", "negate": True}]}, "Did you mean 'cancel'"),
        ({}, {"state": "{open"}, "`state` is not JSON"),
        ({"models": {"target": "scripted"}}, {}, "needs a model as `user`"),
        ({"task": "conversation"}, {}, "Nothing would answer"),
        ({"task": TASK | {"tools": "shop.py:Mall"}}, {}, "tool class .* cannot be loaded"),
        ({"task": "prompt", "models": {"target": "scripted"}}, {}, "records only an answer"),
    ],
)
def test_what_could_not_work_is_refused(project, changes, case, message):
    with pytest.raises(AssayError, match=message):
        project.propose(**shop(project, cases=[CASES[0] | case, *CASES[1:10]], **changes))


def test_a_prompts_input_is_the_users_message_and_a_judge_reads_the_conversation(project):
    def script(seen):
        if seen.shape:
            return rating(seen, "1")
        return customer(seen) if is_user(seen) else "No."

    models = dict.fromkeys(("target", "user", "judge"), "scripted")
    scorer = {"name": "rubric", "criteria": [SPECIFIC]}
    settings = shop(project, script, method="measure", models=models, scorer=scorer)
    project.commit({"support.md": "Answer this: {{input}}"})
    run = project.run(**settings)
    asked = [s for s in project.provider.requests if "tools" in s.body]
    assert len(asked) == 10 and "Answer this: Cancel my broom." in {s.last for s in asked}
    assert not any("You bought" in s.text for s in asked)
    judged = [s.text for s in project.provider.requests if s.shape]
    assert any("User: Cancel my broom." in text and "Agent: No." in text for text in judged)
    assert verify(run).recomputed_scores == 10


def test_a_function_goes_on_with_its_session_and_reports_what_it_did(database):
    sessions = {}

    def support(input, files, session, messages, state):
        sessions.setdefault(session, []).append(len(messages))
        if input != "Yes":
            return "Sure?"
        call = {"name": "cancel", "arguments": {"order": 7}, "result": "done"}
        report = {"tool_calls": [call], "state": state | {"7": "cancelled"}}
        return {"answer": "Done."} | (report if "lamp" in messages[0]["content"] else {})

    checks = [{"called": "refund", "negate": True}, {"state": {"7": "cancelled", "8": "open"}}]
    cases = [
        {"user_turns": [f"Cancel the {item}", "Yes"], "state": {"8": "open"}, "checks": checks}
        for item in ("lamp", *map(spelled, range(9)))
    ]
    protocol = {
        "question": "Does it cancel?",
        "method": "measure",
        "task": "conversation",
        "models": {"target": support},
        "baseline": {"text": {"p.md": "Help."}},
        "data": {"heldout": cases},
        "budget": {"calls": 40},
    }
    library.run(protocol)
    run = Run.objects.get()
    assert scores(run, "baseline") == [1, *[None] * 9] and list(sessions.values()) == [[1, 3]] * 10
    assert {each.code for each in run.findings} == {"actions_unseen"} and verify(run)


LOGGING = """
import os, signal
LOG = os.path.join(os.path.dirname(__file__), "log")
class Shop(Shop):
    def __init__(self, state):
        self.state, self.orders, self.looked = state, state, {%s}
    def look_up(self, order):
        print("look_up", order, file=open(LOG, "a"), flush=True)
        self.looked[order] = self.orders[str(order)]
        return self.looked[order]
    def cancel(self, order):
        print("cancel", order, file=open(LOG, "a"), flush=True)
        self.looked[order]["status"] = "cancelled"
"""


@pytest.mark.parametrize(("attribute", "looks"), [("", 1), ("0: object()", 2)])
def test_a_kill_repeats_only_the_call_in_flight(project, spawn, attribute, looks):
    """An instance that cannot be saved is made anew, and led to where the old one was."""
    killed = []

    def script(seen):
        if not killed and not is_user(seen) and '"open"' in seen.last:
            killed.append(seen)
            os.killpg(process.pid, 9)
        return playing()(seen)

    cases = [CASES[0], *(case | {"user_turns": ["Hello"]} for case in CASES[1:10])]
    settings = shop(project, script, cases, method="measure")
    project.commit({"support.md": "Call look_up first."})
    project.write({"shop.py": FILES["shop.py"] + LOGGING % attribute})
    process = spawn("run", project.protocol(**settings))
    process.wait(60)
    Run.objects.update(lease_expires=Run.objects.get().created)
    run = project.resume(Run.objects.get())
    assert scores(run, "baseline")[0] == 1 and verify(run)
    bodies = [seen.text for seen in project.provider.requests if "broom" in seen.text]
    assert {text for text in bodies if bodies.count(text) > 1} == {killed[0].text}
    log = (project.folder / "log").read_text().split()[::2]
    assert log == ["look_up"] * looks + ["cancel"]


def test_a_class_is_handed_over_from_python_and_may_be_async(project):
    class Till:
        def __init__(self, state):
            self.state = state

        async def cancel(self, order):
            self.state[str(order)]["status"] = "cancelled"

        def look_up(self, order):
            return self.state[str(order)]

    settings = shop(project, method="measure", task={"name": "conversation", "tools": Till})
    del settings["candidate"]
    library.run(settings | {"data": {"heldout": CASES[:10]}, "scorer": "checks"})
    states = [each["checks"]["state"] for _, each in heldout_details(Run.objects.get().id)]
    assert sorted(states) == [0] * 3 + [1] * 7
