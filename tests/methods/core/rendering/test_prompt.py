import pytest
from hypothesis import given
from hypothesis import strategies as st

from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from methods.core.rendering.checks import CandidateRules
from methods.core.rendering.prompt import Prompt


def bundle(*texts):
    files = {f"p{n}.md": text.encode() for n, text in enumerate(texts)}
    return Bundle(tuple(files), files)


def contents(messages):
    return [(message["role"], message["content"]) for message in messages]


def test_plain_files_are_the_system_message_in_order():
    messages = Prompt(bundle("\ufeffOne", "Two")).messages("Hi", context="Before")
    assert contents(messages) == [("system", "One\n\nTwo"), ("user", "Before\n\nHi")]


def test_a_file_with_variables_is_the_user_message():
    prompt = Prompt(bundle("Rules", '{{ Plan }}: {{input}} {{"json": 1}}'))
    messages = prompt.messages("Hi", variables={"plan": "Pro"})
    assert contents(messages) == [("system", "Rules"), ("user", 'Pro: Hi {{"json": 1}}')]
    with pytest.raises(AssayError, match="Plan"):
        prompt.messages("Hi")


@given(st.text() | st.sampled_from(["{{plan}}", r"\1 \g<0>", "{% if %}", "{0} %s"]))
def test_an_input_is_never_evaluated(text):
    [message] = Prompt(bundle("<{{input}}>{{plan}}")).messages(text, variables={"plan": "P"})
    assert message["content"] == f"<{text}>P"


RULES = CandidateRules(bundle("Be kind to all.\n{{input}}"), ["Be kind to all."], 200)
UNFINISHED = "This is a reply that went on and on until it was cut o"


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"other.md": b"x"}, "not among the files"),
        ({"p0.assay/../x": b"x"}, "not among the files"),
        ({"p0.assay/.git/config": b"x"}, "not among the files"),
        ({"p0.md": None}, "is missing"),
        ({"p0.md": b"{{input}}"}, "protected"),
        ({"p0.md": b"{{input}}", "p0.assay/x": b"Be kind to all."}, "protected"),
        ({"p0.md": b"Be kind to all."}, "drops {{input}}"),
        ({"p0.md": b"Be kind to all. {{input}} {{answer}}"}, "invents {{answer}}"),
        ({"p0.assay/big": b"x" * 200}, "max_bytes"),
        ({"p0.md": b"\xff"}, "not UTF-8"),
        ({"p0.md": b"Be kind to all. {{input}} " + UNFINISHED.encode()}, "cut off"),
    ],
)
def test_candidate_checks(changes, problem):
    assert problem in " ".join(RULES.problems(RULES.baseline.with_files(changes), [UNFINISHED]))


def test_rewrapping_and_the_side_folder_are_allowed():
    changes = {"p0.md": b"Be kind\r\nto all. {{input}}", "p0.assay/notes.md": b"x"}
    assert RULES.problems(RULES.baseline.with_files(changes)) == []
