import pytest

from methods.core.bundle import Bundle
from methods.core.chat import Reply
from methods.core.rendering.checks import CandidateRules
from methods.gepa.reflection import Refusal, rewritten

PARENT = Bundle(("p.md",), {"p.md": b"Route each ticket to a queue. Reply with its name."})
PROMPTS = [
    'Route each ticket to a queue. Reply like this:\n```json\n{"queue": "sales"}\n```\nNo prose.',
    "Route each ticket to a queue. For example:\n```\nsales\n```",
    "Name the team that should handle it, as in:\n```\nsales\n```\nor\n```\nbilling\n```",
    '```json\n{"queue": "sales"}\n```\nRoute each ticket, in that form.',
    "Route each ticket to a queue. Never wrap the name in ``` marks.",
]
REPLIES = [
    "{}",
    "```\n{}\n```",
    "````markdown\n{}\n````",
    "Here is the revised prompt:\n```text\n{}\n```\nIt now has an example.",
    "The failures come from ``` marks.\n\n```\n{}\n```\nIt gives:\n```json\n[1]\n```",
]


def read(text):
    return rewritten(PARENT, "p.md", Reply(text=text)).text("p.md")


@pytest.mark.parametrize("prompt", PROMPTS, ids=range(len(PROMPTS)))
@pytest.mark.parametrize("reply", REPLIES, ids=range(len(REPLIES)))
def test_a_prompt_with_fences_of_its_own_arrives_whole(reply, prompt):
    assert read(reply.format(prompt)) == prompt


@pytest.mark.parametrize("reply", ["```Route it.```", "Try this: ```\nRoute it.```"])
def test_fences_need_no_lines_of_their_own(reply):
    assert read(reply) == "Route it."


@pytest.mark.parametrize("prompt", PROMPTS[:3], ids=range(3))
def test_an_inner_fence_does_not_close_the_block(prompt):
    with pytest.raises(Refusal, match="never closed"):
        read(f"```\n{prompt}")


@pytest.mark.parametrize(
    ("path", "before", "after", "problem"),
    [
        ("p.json", '{"a": "Hi."}', '{"a": "Say "hi"."}', "no longer valid JSON"),
        ("p.json", '{"a": {{input}}}', '{"a": {{input}},}', "no longer valid JSON"),
        ("p.json", '{"a": {{input}}}', '{"b": {{input}}}', None),
        ("p.json", "Not JSON to begin with.", "Nor now.", None),
        ("p.yml", "a: Hi.", "a: Note: be kind.", "no longer valid YAML"),
        ("p.yaml", "a: Hi.", "Be kind.", "no longer the same kind"),
        ("p.yaml", "a: !include x", "a: !include y", None),
        ("p.toml", 'a = "Hi."', "a = Hi.", "no longer valid TOML"),
    ],
)
def test_a_rewritten_file_must_still_parse(path, before, after, problem):
    baseline = Bundle((path,), {path: before.encode()})
    problems = CandidateRules(baseline).problems(baseline.with_text(path, after))
    assert [problem in each for each in problems] == ([True] if problem else [])
