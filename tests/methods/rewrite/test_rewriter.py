import asyncio

import pytest

from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from methods.rewrite.fallback import settle
from methods.rewrite.profile import Profile, starter
from methods.rewrite.rewriter import Rewriter, open_rewriter

HISTORY = ["Who built the mill?", "Ada Finch."]


def rewriter(name, **settings):
    return Rewriter(starter(Profile(profile=name, **settings)))


def replying(*replies):
    def complete(messages):
        complete.sent.append(messages)
        return replies[len(complete.sent) - 1]

    complete.sent = []
    return complete


@pytest.mark.parametrize(
    ("reply", "published", "lenient"),
    [
        ("Who is Ada?", "unchanged", "unchanged"),
        ("N/A - no edit needed", "n_a_fallback", "n_a_fallback"),
        ("What does N/A mean?", "n_a_fallback", "n_a_fallback"),
        ("What does n/a mean?", "unchanged", "unchanged"),
        ("", "non_question_fallback", "non_question_fallback"),
        (" \n", "non_question_fallback", "non_question_fallback"),
        ("Who is Ada?\n", "non_question_fallback", "unchanged"),
        ("ada finch mill", "non_question_fallback", "unchanged"),
        ("No edit needed.", "non_question_fallback", "no_edit_fallback"),
        ("NO NEED TO EDIT: who is Ada?", "no_edit_fallback", "no_edit_fallback"),
    ],
)
def test_the_fallback_rules_apply_in_order(reply, published, lenient):
    for rule, status in {"published": published, "lenient": lenient}.items():
        settled = settle(reply, "instead", rule)
        query = reply.strip() if status == "unchanged" else "instead"
        assert (settled.status, settled.query) == (status, query)


@pytest.mark.parametrize("history", [[], [{"role": "assistant", "content": "Hello!"}]])
def test_a_first_turn_passes_through_with_no_call(history):
    rewritten = rewriter("self_edit").rewrite("Who?", history, replying())
    assert (rewritten.query, rewritten.status) == ("Who?", "first_turn_unchanged")


@pytest.mark.parametrize(
    ("replies", "query", "is_a_rewrite"),
    [
        (["When was Ada born?", "When was Ada Finch born?"], "When was Ada Finch born?", True),
        (["When was Ada born?", "No edit needed"], "When was Ada born?", True),
        (["N/A", None], "When was she born?", False),
    ],
)
def test_an_editor_falls_back_to_its_initial_rewrite(replies, query, is_a_rewrite):
    complete = replying(*replies)
    rewritten = rewriter("self_edit").rewrite("When was she born?", HISTORY, complete)
    assert (rewritten.query, rewritten.is_a_rewrite) == (query, is_a_rewrite)
    assert complete.sent[1][-1]["content"].endswith(f"Draft: {rewritten.initial.query}")


def test_edit_takes_its_initial_rewrite_as_text_or_from_another_model():
    given = rewriter("edit", initial="given").rewrite(
        "When?", HISTORY, replying("N/A"), "mill date"
    )
    assert given.query == "mill date"
    other, editor = replying("mill year"), rewriter("edit", initial="model")
    assert editor.rewrite("When?", HISTORY, replying("N/A"), other).query == "mill year"
    assert [message["role"] for message in other.sent[0]] == ["system", "user"]
    with pytest.raises(AssayError, match="needs `initial`"):
        editor.rewrite("When?", HISTORY, replying())


def test_both_calls_work_inside_an_event_loop_and_text_stays_text():
    async def both():
        async def echo(messages):
            return messages[-1]["content"]

        few_shot = rewriter("few_shot")
        plain = few_shot.rewrite("{{input}}?", HISTORY, lambda messages: messages[-1]["content"])
        return plain, await few_shot.arewrite("{{input}}?", HISTORY, echo)

    plain, awaited = asyncio.run(both())
    assert plain == awaited
    assert plain.query.endswith("Assistant: Ada Finch.\n\nQuestion: {{input}}?")


@pytest.mark.parametrize(
    ("manifest", "prompt", "message"),
    [
        ("{}", "Rewrite {{input}}", "no {{variables}}"),
        ('{"rewrite": {"profile": "t5"}}', "Rewrite.", "under rewrite.profile"),
        ('{"rewrite": {"profile": "few_shot"}}', "Rewrite.", "holds none"),
        ('{"rewrite": {"profile": "self_edit"}}', "Rewrite.", "editor's prompt in r.assay/edit.md"),
    ],
)
def test_a_broken_profile_is_refused(manifest, prompt, message):
    files = {"r.md": prompt.encode(), "r.assay/manifest.json": manifest.encode()}
    with pytest.raises(AssayError, match=message):
        Rewriter(Bundle(("r.md",), files))


def test_a_replayed_profile_cannot_be_shipped(tmp_path):
    for path, data in starter(Profile(profile="few_shot", recorded=True)).files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(data)
    with pytest.raises(AssayError, match="comes from a replay"):
        open_rewriter("replay.md", root=tmp_path)
