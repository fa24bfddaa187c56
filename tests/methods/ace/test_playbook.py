from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from methods.ace.block import CLOSING, HEADING, read_playbook, with_playbook
from methods.ace.curation import Reflection, apply_operations, tag, tidy, tokens
from methods.ace.playbook import Playbook, parse_playbook
from methods.core.bundle import Bundle
from methods.core.errors import AssayError

TWO = Playbook().add("clues", "First.").add("clues", "Second.")


def prompt(data):
    return Bundle(("p.md",), {"p.md": data})


def texts(playbook):
    return [bullet.text for bullet in playbook.bullets]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Rules.", "Rules.\n\nLIST\n"),
        ("Rules.\n\nTicket:\n{{input}}\n", "Rules.\n\nLIST\n\nTicket:\n{{input}}\n"),
        ("A\n<!-- assay:playbook -->\n- B {{input}}", "A\nLIST\n\n- B {{input}}"),
        ("\ufeffRules.\r\n", "\ufeffRules.\r\n\r\nLIST\r\n"),
        ("Message:\n{{input}}", "LIST\n\nMessage:\n{{input}}"),
        ("You help {{name}}.\nBe kind.\n", "You help {{name}}.\nBe kind.\n\nLIST\n"),
        (
            "# Role\nYou help {{name}}.\n\nQ: {{input}}",
            "# Role\nYou help {{name}}.\n\nLIST\n\nQ: {{input}}",
        ),
        ("You route tickets.\nQ: {{input}}", "You route tickets.\nLIST\n\nQ: {{input}}"),
        (
            "A\n\n<!-- assay:playbook next=2 -->\n## OTHERS\n"
            "[oth-00001] helpful=0 harmful=0 :: Old.\n<!-- /assay:playbook -->\n",
            "A\n\nLIST\n",
        ),
    ],
)
def test_a_plain_list_goes_below_the_role_and_reads_back(before, after):
    bundle = with_playbook(prompt(before.encode()), TWO)
    written = f"{HEADING}\n- First.\n- Second.\n\n{CLOSING}"
    written = written.replace("\n", "\r\n") if "\r" in before else written
    assert bundle.files["p.md"].decode() == after.replace("LIST", written)
    assert read_playbook(bundle) == TWO and not bundle.beside


def test_a_persons_edits_to_the_list_win_and_the_other_rules_keep_their_counts():
    applied = with_playbook(prompt(b"Rules."), TWO.put(replace(TWO.bullets[1], helpful=4)))
    edited = applied.with_text("p.md", applied.text("p.md").replace("- First.", "* My\n  own."))
    assert [(b.id, b.text, b.helpful) for b in read_playbook(edited).bullets] == [
        ("oth-00003", "My own.", 0),
        ("clu-00002", "Second.", 4),
    ]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_later_run_moves_the_closing_line_with_the_list(newline):
    baseline = prompt(b"Rules.\n\nQ: {{input}}".replace(b"\n", newline))
    applied, three = with_playbook(baseline, TWO), TWO.add("clues", "Third.")
    assert with_playbook(applied, three) == with_playbook(baseline, three)
    assert with_playbook(applied, Playbook()).files["p.md"] == baseline.files["p.md"]


def test_a_later_run_reuses_no_id():
    applied = with_playbook(prompt(b"Rules."), TWO.without("clu-00002"))
    assert read_playbook(applied).add("clues", "Third.").bullets[-1].id == "clu-00003"


def test_the_published_format_round_trips():
    text = "## FORMULAS & CALCULATIONS\n[calc-00007] helpful=4 harmful=1 :: a :: b"
    playbook = parse_playbook(text, "file")
    assert (str(playbook), playbook.next_number) == (text, 8)
    with pytest.raises(AssayError, match="a note"):
        parse_playbook(text + "\n- a note", "file")


def test_a_malformed_operation_is_dropped_and_the_others_stand():
    playbook, dropped = apply_operations(
        TWO,
        [
            {"op": "add", "text": "Third\nrule."},
            "nonsense",
            {"op": "rewrite", "text": "All new."},
            {"op": "edit", "ids": ["clu-00009"], "text": "Gone."},
            {"op": "add", "text": "Use {{expected}}."},
            {"op": "add", "text": "<!-- /assay:playbook -->"},
            {"op": "merge", "ids": ["clu-00001", "clu-00002"], "text": "Both."},
            {"op": "edit", "ids": ["oth-00003"], "text": "Third."},
        ],
    )
    assert (texts(playbook), len(dropped)) == (["Both.", "Third."], 5)
    assert texts(apply_operations(TWO, [{"op": "delete", "ids": ["clu-00001"]}])[0]) == ["Second."]


def test_tidying_merges_rewordings_but_not_different_rules():
    playbook = Playbook()
    for text in ("Send refunds to billing.", "Always send the refunds to Billing!"):
        playbook = playbook.add("clues", text)
    others = [
        "Send refunds to sales.",
        "Do not send refunds to billing.",
        "Send billing to refunds.",
    ]
    for text in others:
        playbook = playbook.add("clues", text)
    assert texts(tidy(playbook, 1000)) == ["Send refunds to billing.", *others]


def test_mostly_harmful_bullets_are_pruned():
    verdicts = [Reflection(lesson="", helpful=["clu-00001", "none"], harmful=["clu-00002"])] * 3
    [kept] = tidy(tag(TWO, verdicts), 1000).bullets
    assert (kept.text, kept.helpful) == ("First.", 3)


@given(st.lists(st.text(min_size=1, max_size=200), max_size=20), st.integers(50, 400))
def test_any_text_leaves_a_block_under_its_cap_that_reads_back(lines, cap):
    grown, _ = apply_operations(Playbook(), [{"op": "add", "text": line} for line in lines])
    playbook = tidy(grown, cap)
    assert tokens(playbook) <= cap
    assert read_playbook(with_playbook(prompt(b"Rules."), playbook)).bullets == playbook.bullets


@pytest.mark.parametrize("edited", [f"Be brief.\n\n{CLOSING}", f"{CLOSING} Be brief."])
def test_a_closing_line_that_a_person_moved_or_lengthened_stays_as_it_is(edited):
    text = with_playbook(prompt(b"Rules."), TWO).text("p.md").replace(CLOSING, edited)
    later = with_playbook(prompt(text.encode()), TWO.add("clues", "Third."))
    assert later.text("p.md") == text.replace("- Second.", "- Second.\n- Third.")
