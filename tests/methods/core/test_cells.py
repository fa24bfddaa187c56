import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from methods.core.bundle import Bundle
from methods.core.cells import as_json
from methods.core.form import Form
from methods.core.rendering.prompt import Prompt
from methods.core.scoring.documents import JsonMatch
from methods.core.scoring.numeric import Numeric
from methods.core.scoring.text import Contains, Exact, SeparatedList

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters(codec="utf-8"), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a'", max_size=2), inner),
    max_leaves=5,
)


@given(VALUES)
def test_what_python_prints_reads_back(value):
    assert json.loads(as_json(repr([value]))) == [value]


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("['red' 'blue'\n 'green']", '["red", "blue", "green"]'),
        ("[np.str_('a'), np.float64(1.50), nan]", '["a", 1.50, null]'),
        ("{'text': array(['a', 'b'], dtype=object)}", '{"text": ["a", "b"]}'),
        *((text, text) for text in ("[a, b]", "['a'] or so", "[1,2]", "{'a', 'b'}", "['a'")),
    ],
)
def test_numpys_forms_are_read_and_other_text_is_left_alone(cell, written):
    assert as_json(cell) == written


@pytest.mark.parametrize(
    ("scorer", "expected", "right", "wrong"),
    [
        (Exact, "['Paris', 'City of Paris']", "Paris", "Rome"),
        (Exact, "['Paris' 'Lutetia']", "Lutetia", "ParisLutetia"),
        (Exact, "1.0", "1", "10"),
        (Exact, "2025-03-02 00:00:00", "2025-03-02", "2025-03-03"),
        (Contains, "12.0", "There are 12.", "There are 12.5."),
        (Numeric, "['3', '4']", "4", "5"),
        (JsonMatch, "{'vip': False}", '{"vip": false}', '{"vip": 0}'),
        (SeparatedList, "['a', 'b']", "a, b", "b, a"),
    ],
)
def test_a_right_answer_meets_a_cell_that_pandas_wrote(scorer, expected, right, wrong):
    assert [scorer(name="s").score(each, expected).value for each in (right, wrong)] == [1, 0]
    assert scorer(name="s", version=2).score(right, expected).value == 0


def test_a_python_list_may_be_the_answer_itself():
    assert Exact(name="s").score("['a', 'b']", "['a', 'b']").value == 1


@pytest.mark.parametrize(
    ("flag", "sent"),
    [*((no, "<a><b>") for no in ("False", "FALSE", "0", "0.0", "")), ("1.50", "1.50<a><b>")],
)
def test_a_template_tests_and_loops_over_such_cells(flag, sent):
    text = b"{% if flag %}{{ flag }}{% endif %}{% for x in input %}<{{ x }}>{% endfor %}"
    prompt = Prompt(Bundle(("p.j2",), {"p.j2": text}, forms={"p.j2": Form(syntax="jinja")}))
    assert prompt.messages("['a', 'b']", variables={"flag": flag})[-1]["content"] == sent
