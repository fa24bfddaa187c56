"""A correction changes what its author changed, and nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labapp.approvals.models import Change
from labapp.catalog.models import Repository
from methods.core.bundle import Bundle, with_typed
from methods.core.diff import diff_bundles
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT

NEW, MINE, THEIRS = "/corrections/new/", "We close at five.\n", "Be brief.\n"


def fields(response):
    return {field.name: field.value() or "" for field in response.context["form"]}


def typed(client, text):
    """The form as it is opened and filled in. A browser sends every line end as CRLF."""
    form = fields(client.get(NEW, {"repository": "app", "path": PROMPT_FILE}))
    return form | {"text": text.replace("\n", "\r\n"), "title": "Hours", "sources": "README.md"}


def proposed():
    return [bundle.files[PROMPT_FILE].decode() for bundle in Change.objects.get().bundles]


def test_a_colleagues_commit_and_the_authors_typing_both_stay(project, signed_in):
    form = typed(signed_in, PROMPT + MINE)
    project.commit({PROMPT_FILE: THEIRS + PROMPT})
    shown = signed_in.post(NEW, form)
    assert (shown.status_code, Change.objects.count()) == (200, 0)
    assert "has changed since you opened it" in shown.text
    assert signed_in.post(NEW, form).status_code == 200  # As after the Back button.
    signed_in.post(NEW, fields(shown))
    assert proposed() == [THEIRS + PROMPT, THEIRS + PROMPT + MINE]


def test_edits_that_collide_are_both_shown_until_the_author_settles_them(project, signed_in):
    form = typed(signed_in, PROMPT + MINE)
    project.commit({PROMPT_FILE: PROMPT + THEIRS})
    form = fields(signed_in.post(NEW, form))
    assert form["text"] == f"{PROMPT}<<<<<<< yours\n{MINE}=======\n{THEIRS}>>>>>>> theirs\n"
    assert "still has the marks" in signed_in.post(NEW, form).text
    signed_in.post(NEW, form | {"text": PROMPT + MINE + THEIRS})
    assert proposed() == [PROMPT + THEIRS, PROMPT + MINE + THEIRS]


def test_an_open_form_follows_its_repository_and_keeps_mixed_line_ends(project, signed_in):
    project.commit({PROMPT_FILE: "One.\r\nTwo.\nFour.\r\nFive.\n"})
    form = typed(signed_in, "One.\nTwo.\nThree.\nFive.\n")
    project.commit({"other.txt": "No concern of the correction.\n"})
    Repository.objects.update(name="shop")
    signed_in.post(NEW, form)
    assert proposed()[1] == "One.\r\nTwo.\nThree.\r\nFive.\n"


def test_a_form_whose_repository_is_gone_keeps_the_typing(project, signed_in):
    form = typed(signed_in, PROMPT + MINE)
    Repository.objects.all().delete()
    Repository.objects.create(name="app", path=str(project.repo))
    shown = signed_in.post(NEW, form).text
    assert ("no longer registered" in shown, MINE.strip() in shown) == (True, True)
    assert not Change.objects.exists()


def test_the_api_refuses_a_base_that_is_outdated(project, signed_in):
    def post(**more):
        body = {"repository": "app", "title": "Hours", "sources": ["README.md"]}
        body["files"] = {PROMPT_FILE: PROMPT + MINE}
        return signed_in.post("/api/v1/changes/", body | more, "application/json").status_code

    base = project.git("rev-parse", "HEAD").strip()
    assert (post(), post(base=base), post(base="--help"), post(base="0" * 40)) == (
        400,
        201,
        400,
        409,
    )
    project.commit({PROMPT_FILE: THEIRS + PROMPT})
    assert (post(base=base), post(), post(base="")) == (409, 400, 400)
    signed_in.post(NEW, typed(signed_in, PROMPT + "Other.\n") | {"base": ""})
    assert Change.objects.count() == 1


def bundle(text):
    return Bundle(("p",), {"p": text.encode()})


@pytest.mark.parametrize(
    ("old", "text", "new"),
    [
        ("a\nb\n", "a\r\nc\r\n", "a\nc\n"),
        ("a\r\nb", "a\nc\nd", "a\r\nc\r\nd"),
        ("", "a\r\n", "a\n"),
        ("\ufeffa\r\nb\nc", "z\na\nb\ny\nc\n", "\ufeffz\r\na\r\nb\ny\nc\n"),
        ("a\nb\r\nc\n", "a\nc\n", "a\nc\n"),
    ],
)
def test_typed_text_takes_the_files_line_ends(old, text, new):
    assert with_typed(bundle(old), {"p": text}) == bundle(new)


LINES = st.lists(st.sampled_from(["a\n", "a\r\n", "b\n", "b\r\n", "\n", "\r\n"]), max_size=12)


@given(LINES, LINES)
def test_lines_that_the_diff_does_not_mark_keep_their_bytes(old, text):
    before = bundle("".join(old))
    after = with_typed(before, {"p": "".join(text)})
    assert after.text("p").splitlines() == "".join(text).splitlines()
    lines = [line for diff in diff_bundles(before, after) for line in diff.lines]
    removed = {line.old for line in lines if line.kind == "removed"}
    added = {line.new for line in lines if line.kind == "added"}
    new = after.text("p").splitlines(True)
    assert [line for n, line in enumerate(old, 1) if n not in removed] == [
        line for n, line in enumerate(new, 1) if n not in added
    ]


def test_the_diff_says_when_mixed_line_ends_change():
    old = bundle("a\r\nb\nc\n")
    assert diff_bundles(old, bundle("a\r\nb\r\nd\r\n"))[0].line_ends_change
    assert not diff_bundles(old, bundle("a\r\nb\nd\n"))[0].line_ends_change
