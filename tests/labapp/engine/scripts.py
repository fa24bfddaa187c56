"""A world in which each case says how the baseline and the candidate will answer it."""

from tests.support.provider import Say
from tests.support.world import spelled

OLD, NEW = "Answer briefly.\n", "Answer with care.\n"
SIDES = {"baseline": {"text": {"p.md": OLD}}, "candidate": {"text": {"p.md": NEW}}}


def planted(number, old, new, expected="yes", name="case", **columns):
    return [
        {"input": f"{name} {spelled(n)} | {old} | {new}", "expected": expected, **columns}
        for n in range(number)
    ]


def always_right(number, old="", new="", **columns):
    """Half are yes and half no, so no constant answer does as well. `old` and `new` are costs."""
    return [
        case
        for answer in ("yes", "no")
        for case in planted(number // 2, answer + old, answer + new, answer, **columns)
    ]


def as_planted(seen):
    """An answer such as `yes*300` is `yes`, and is billed as 300 output tokens."""
    answer = seen.last.strip().split(" | ")[-1 if "with care" in seen.text else -2]
    text, _, tokens = answer.partition("*")
    return Say(text, usage={"prompt_tokens": 1, "completion_tokens": int(tokens or 1)})


def settings_for(project, cases, **changes):
    project.provider.script = as_planted
    project.cases("heldout", cases)
    return {**SIDES, "data": {"heldout": "heldout.jsonl"}, **changes}


def compare(project, cases, **changes):
    return project.run(**settings_for(project, cases, **changes))


def codes(run):
    return [warning["code"] for warning in run.metrics.get("warnings", [])]
