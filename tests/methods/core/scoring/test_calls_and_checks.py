import json

import pytest

from methods.core.chat import Reply, ToolCall
from methods.core.scoring.checks import Checks
from methods.core.scoring.tool_call import ToolCalls

TRACK = {"name": "track", "arguments": {"order": 7}}
CANCEL = {"name": "cancel", "arguments": {"order": 7, "why": "Late"}}


def called(expected, *calls, text="", **settings):
    scorer, expected = ToolCalls(name="tool_call", **settings), json.dumps(expected)
    made = [ToolCall(id="c", name=name, arguments=arguments) for name, arguments in calls]
    assert scorer.problem_with(expected) is None
    return scorer.score(scorer.read(Reply(text=text, tool_calls=made)), expected)


@pytest.mark.parametrize(
    ("expected", "calls", "settings", "feedback"),
    [
        (TRACK, [("track", '{"order": 7.0}')], {}, "Correct"),
        (
            {"type": "function", "function": {**TRACK, "arguments": '{"order": 7}'}},
            [("track", '{"order":7}')],
            {},
            "Correct",
        ),
        (TRACK, [("track", '{"order": "7"}')], {}, 'track.order should be 7, not "7"'),
        (TRACK, [("track", '{"order": "7"}')], {"lenient": True}, "Correct"),
        (TRACK, [("track", '{"order": 7, "a": 1}')], {}, "track.a is not expected"),
        (TRACK, [("track", '{"order": 7, "a": 1}')], {"partial": True}, "Correct"),
        (TRACK, [("track", '{"order": 7')], {}, "not a JSON object"),
        (TRACK, [("track", '{"order": 7}')] * 2, {}, "it called track, track"),
        ({"name": "track"}, [("track", '{"order": 1}')], {}, "Correct"),
        ([], [], {}, "Correct"),
        ([], [("track", "{}")], {}, "no tool was expected"),
        (
            [TRACK, CANCEL],
            [("cancel", json.dumps(CANCEL["arguments"])), ("track", '{"order": 7}')],
            {},
            "Correct",
        ),
        (
            [TRACK, CANCEL],
            [("cancel", json.dumps(CANCEL["arguments"])), ("track", '{"order": 7}')],
            {"ordered": True},
            "Wrong",
        ),
        (
            [{"name": "track"}, TRACK],
            [("track", '{"order": 7}'), ("track", '{"order": 8}')],
            {},
            "Correct",
        ),
    ],
)
def test_tool_calls_are_scored_by_name_and_arguments(expected, calls, settings, feedback):
    score = called(expected, *calls, **settings)
    assert feedback in score.feedback
    assert score.value == (feedback == "Correct")


def test_a_call_that_is_only_described_is_no_call():
    assert called(TRACK, text=json.dumps(TRACK)).value == 0


@pytest.mark.parametrize(
    "expected", ["", "track", '{"name": "a", "args": {}}', '{"name": "a", "arguments": 1}']
)
def test_an_expected_value_that_is_no_call_is_refused(expected):
    assert ToolCalls(name="tool_call").problem_with(expected)


@pytest.mark.parametrize(
    ("check", "passes", "fails"),
    [
        ({"equals": "Yes"}, " Yes\n", "yes"),
        ({"contains": ["a", "B"], "ignore_case": True}, "A b", "a"),
        ({"contains_any": ["a", 7]}, "1 7", "b"),
        ({"contains": "sorry", "negate": True}, "No.", "I am sorry"),
        ({"starts_with": "Dear"}, "Dear Kim", "Oh Dear"),
        ({"regex": r"^\d+$"}, "12", "12a"),
        ({"equals_json": {"a": 1}}, '{ "a": 1.0 }', '{"a": true}'),
        ({"json_schema": {}}, "[]", "```json\n[]\n```"),
        ({"json_schema": {"required": ["a"]}}, '{"a": 1}', '{"b": 1}'),
        ({"contains_json": {"required": ["a"]}}, 'So {"b": 1} and {"a": 1}', "None"),
        ({"min_length": 2, "max_length": 3}, "äöü", "abcd"),
        ({"max_words": 2}, "a  b", "a b c"),
    ],
)
def test_each_kind_of_check(check, passes, fails):
    scorer = Checks(name="checks")
    assert [scorer.score(each, json.dumps(check)).value for each in (passes, fails)] == [1, 0]


def test_checks_are_weighed_and_reported_by_name():
    own = "[{contains: a, weight: 2}, {contains: z}, {regex: q, name: odd, weight: 0}]"
    scorer = Checks(name="checks", checks=[{"max_words": 5}])
    score = scorer.score("a b", own)
    assert (score.value, score.details["checks"]) == (
        0.75,
        {"max_words": 1, "contains": 0.5, "odd": 0},
    )
    assert "contains: it lacks 'z'" in score.feedback
    assert scorer.model_copy(update={"pass_at": 1}).score("a b", own).value == 0


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("", "no check"),
        ("billing", "no list of checks"),
        ('[{"contain": "a"}]', "Did you mean 'contains'"),
        ('[{"contains": "a", "regex": "b"}]', "exactly one"),
        ('[{"regex": "("}]', "not a valid regular expression"),
        ('[{"rubric": "Polite."}]', "judged: true"),
    ],
)
def test_checks_that_cannot_be_used_are_refused(cell, problem):
    assert problem in Checks(name="checks").problem_with(cell)
