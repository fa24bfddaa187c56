"""Labels, numbers and formulas, as models write them."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest

from methods.core.scoring.labels import chosen
from methods.core.scoring.numbers import final_number
from methods.core.scoring.numeric import Math, Numeric

LETTERS = list("ABCDEFGHIJ")
MOODS = ["positive", "negative", "neutral", "正面", "负面"]


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("b", "b"),
        ("**(c)**", "c"),
        ("A", "a"),
        ("I", "i"),
        ("A good question. I think D fits.", "d"),
        ("A is the only one that fits.", "a"),
        ("I'd say it's a guess, e.g. at 20 °C, in the U.S.A.", None),
        ("The answer is a matter of taste.", None),
        ("the answer is b.", "b"),
        ("B. A would ignore friction, and C doubles it.", "b"),
        ("B\n\nA) too low\nC) too high", "b"),
        ("A) too low\nB) plausible\nC) too high", None),
        ("A) too low\nB) plausible\n\n**Answer:** B", "b"),
        ("A and C fail the test.\n\n**D**", "d"),
        ("A ignores friction, so option C is correct.", "c"),
        ("A is wrong, and B is incorrect. That leaves C.", "c"),
        ("The answer is A. Wait, no. The answer is (D).", "d"),
        ("Between A and B, $\\boxed{\\text{B}}$", "b"),
        ("The answer is not A but B.", "b"),
        ("The answer is B or C.", None),
        ("The answer is B, and C is close.", "b"),
        ("A, B, C, D", None),
        ("(A) or (B)", None),
        ("Either A or B is correct.", None),
        ("答案是C，因为A不对", "c"),
    ],
)
def test_option_letters(answer, label):
    found = chosen(answer, LETTERS)
    assert (found[0] if len(found) == 1 else None) == label


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("Negative, despite the positive opening.", "negative"),
        ("Positive words hide a negative review.", None),
        ("It isn't really positive; it is neutral.", "neutral"),
        ("Neither positive nor negative, so neutral.", "neutral"),
        ("It is negative rather than neutral.", "negative"),
        ("Positive? No. Negative.", "negative"),
        ("It is non-negative.", None),
        ("Positively dreadful.", None),
        ("Positive/neutral", None),
        ("Positive, or maybe neutral.", None),
        ("It starts positive.\nLabel: __negative__", "negative"),
        ("这不是正面的，而是负面的", "负面"),
        ("情感是positive的", "positive"),
    ],
)
def test_labels_that_are_words(answer, label):
    found = chosen(answer, MOODS)
    assert (found[0] if len(found) == 1 else None) == label


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        ("It is **–6**.", "-6"),
        ("结果为－6", "-6"),
        ("a loss of $-6", "-6"),
        ("−€6", "-6"),
        ("negative 6", "-6"),
        ("10 minus 6", "6"),
        ("pages 4–6", "6"),
        ("4%-6%", "6"),
        ("- 6", "6"),
        ("about 2 1/2 cups", "5/2"),
        ("2½ cups", "5/2"),
        ("$-\\dfrac{5}{8}$", "-5/8"),
        ("\\frac12", "1/2"),
        ("on 3/4/2021", "2021"),
        ("in 2020 3/4 left", "3/4"),
        ("it is —6", "-6"),
        ("the total—6", "6"),
        ("1/0", None),
        ("12\u202f500 people", "12500"),
        ("\\$12,\\!500", "12500"),
        ("Rs.500", "500"),
        ("2.5 × 10⁻³", "1/400"),
        ("$3 \\times 10^{8}$ m/s", "3e8"),
        ("40 m^2", "40"),
        ("44 g of CO2", "44"),
        ("$\\boxed{90^\\circ}$, from step 2", "90"),
        ("\\boxed{x = 15 \\text{ cm}^2}", "15"),
        ("\\boxed{25\\%}", "25"),
        ("The answer is 18 eggs (3 boxes of 6).", "18"),
        ("Answer: 3 boxes of 6 make 18", "18"),
        ("The answer is 12. Wait, it is 13.", "13"),
        ("It comes to 2^10.", "1024"),
        ("\\boxed{\\sqrt{49}}", "7"),
        ("\\boxed{\\frac{x}{2}}", None),
    ],
)
def test_the_final_number(answer, number):
    found = final_number(answer)
    assert (found and found[1]) == (number and Fraction(number))


@pytest.mark.parametrize("answer", ["So $2\\sqrt{3}$.", "2√3", "\\boxed{2\\sqrt3}"])
def test_part_of_a_formula_is_not_the_number(answer):
    close = Numeric(name="numeric", tolerance=0.001)
    assert [close.score(answer, expected).value for expected in ("3", "3.464")] == [0, 1]


@pytest.mark.parametrize(
    ("answer", "expected", "score"),
    [
        ("Thus $\\boxed{\\frac{\\sqrt2}{2}}$.", "\\frac{1}{\\sqrt{2}}", 1),
        ("With $x = 1$, the answer is $(x+1)^2$.", "Expand to get $\\boxed{x^2+2x+1}$.", 1),
        ("\\boxed{(x-1)^2}", "x^2+2x+1", 0),
        ("\\boxed{[0, 1)}", "[0, 1]", 0),
        ("\\boxed{0}", "[0, 1]", 0),
        ("\\boxed{\\{2, 1\\}}", "\\{1, 2\\}", 1),
        ("So there are 12 ways.", '["11", "12"]', 1),
        ("I cannot tell.", "0", 0),
        ("\\boxed{2^{2024}}", "4^{1012}", 1),
        ("\\boxed{9^{9^{9}}}", "9^{9^{9}}", 1),
        *(
            (f"\\boxed{{{formula}}}", "1", None)
            for formula in (
                "9^{9^{9^9}}",
                "((9^{999})^{999})^{999}",
                "(10^9)!",
                "99999999!",
                "(x+y+z)^{500}",
                "\\sum_{k=1}^{99} k^k",
                "(" * 30 + "1" + ")" * 30,
            )
        ),
    ],
)
def test_formulas_are_compared_off_the_main_thread_or_left_unknown(answer, expected, score):
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(Math(name="math").score, answer, expected).result().value == score
