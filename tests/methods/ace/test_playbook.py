import pytest
from hypothesis import given
from hypothesis import strategies as st

from methods.ace.block import read_playbook, with_playbook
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
    ("before", "head", "tail"),
    [
        (b"Rules.", b"Rules.\n\n<!--", b"playbook -->\n"),
        (b"Rules.\n\nTicket:\n{{input}}\n", b"Rules.\n\n<!--", b"-->\n\nTicket:\n{{input}}\n"),
        (b"A\n<!-- assay:playbook -->\nB {{input}}", b"A\n<!--", b"-->\nB {{input}}"),
        (b"\xef\xbb\xbfRules.\r\n", b"\xef\xbb\xbfRules.\r\n\r\n<!--", b"-->\r\n"),
    ],
)
def test_the_block_goes_in_its_place_and_reads_back(before, head, tail):
    bundle = with_playbook(prompt(before), TWO)
    after = bundle.files["p.md"]
    assert after.startswith(head)
    assert after.endswith(tail)
    assert after.count(b"\r\n") in (0, after.count(b"\n"))
    assert read_playbook(bundle) == TWO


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
