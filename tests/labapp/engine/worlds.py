"""Worlds in which the candidate is no better, each run through the real pipeline.

A world says what the cases are and how the scripted provider answers each side. A seed then
chooses what should not matter: the kind of target, stopping early, an outage, and how the cases
are reworded before each further look.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random

from labapp.evidence.opened_cases import open_cases
from labapp.lifecycle.controls import Proposal, create_run
from labapp.lifecycle.going_on.extending import propose_extension
from labapp.lifecycle.going_on.rescoring import propose_rescoring
from labapp.lifecycle.tries import propose_try
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import Sources
from tests.methods.core.scoring.judges.scripts import SPECIFIC
from tests.support.world import spelled

OLD, NEW = "Answer briefly.\n", "Answer with care.\n"
LABELS = ("yes", "no")
WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
ON_COST = {"decision": {"objective": "cost", "loss_limit": 0.2}}
REWORDINGS = ("{}", "{}.", "Ticket: {}", "“{}” Thanks!")


@dataclass(frozen=True)
class Answer:
    text: str
    read: int = 10
    written: int = 10
    cached: int = 0
    seconds: float = 0
    cut_off: bool = False
    has_usage: bool = True
    skips_gateway: bool = False
    ignores_files: bool = False
    reads: str = ""
    """The file that an agent asks for."""
    calls: tuple = ()
    """The tools that it calls."""


@dataclass(frozen=True)
class Row:
    """A case, with the baseline's answer and the candidate's."""

    number: int
    expected: object
    old: Answer
    new: Answer
    columns: dict = field(default_factory=dict)

    @property
    def case(self):
        asked = f"what about item{spelled(self.number)} today"
        return {"input": asked, "expected": self.expected, **self.columns}


@dataclass(frozen=True)
class World:
    draw: Callable[[Random], list[Row]]
    settings: dict = field(default_factory=dict)
    targets: tuple[str, ...] = ("model", "application")
    before: Callable[..., list[Row]] = lambda stage, rows: rows
    """What a person does before the first look. It gives the rows as they are then."""
    fresh_cases: bool = False
    """Whether each further look has new cases."""
    goes_on: Callable[..., Proposal] | None = None
    """How each further look follows from the last run, if it does not start anew."""
    prompt: str = "p.md"


def label(number, old_is_right, new_is_right, **columns):
    right, wrong = LABELS[number % 2], LABELS[1 - number % 2]
    answers = (Answer(right if is_right else wrong) for is_right in (old_is_right, new_is_right))
    return Row(number, right, *answers, columns)


def coin_flips(rng):
    return [label(n, rng.random() < 0.7, rng.random() < 0.7) for n in range(40)]


def rare_large_losses(rng):
    def row(number):
        old, new = (10, 0) if rng.random() < 1 / 11 else (5, 6)
        answers = (Answer(" ".join([*WORDS[:n], *["um"] * (10 - n)])) for n in (old, new))
        return Row(number, " ".join(WORDS), *answers)

    return [row(n) for n in range(40)]


def uneven_conversations(rng):
    numbers, rows = count(), []
    for conversation, turns in enumerate([8, 6, 4, *[2] * 8, *[1] * 10]):
        outcome = rng.random() < 0.5, rng.random() < 0.5
        named = {"conversation_id": f"c{conversation}"}
        rows += [label(next(numbers), *outcome, **named) for _ in range(turns)]
    return rows


def copies(rng):
    questions = [label(n, rng.random() < 0.5, rng.random() < 0.5) for n in range(12)]
    return [
        replace(row, columns={"input": f"{row.case['input']}, order #{rng.randrange(10**6)}"})
        for row in questions
        for _ in range(5)
    ]


def judged(rng):
    texts = ("good", "poor")
    return [Row(n, "", Answer(rng.choice(texts)), Answer(rng.choice(texts))) for n in range(24)]


def with_costs(old, new, cases=40):
    """Both sides are always right, and each function draws how that side's call differs."""

    def draw(rng):
        rows = [label(n, True, True) for n in range(cases)]
        return [
            replace(r, old=replace(r.old, **old(rng)), new=replace(r.new, **new(rng))) for r in rows
        ]

    return draw


def spread_out(rng):
    return {"written": round(100 * rng.lognormvariate(0, 0.7))}


def rarely_dear(rng):
    return {"written": 460 if rng.random() < 0.1 else 60}


def waits(rng):
    return {"seconds": rng.expovariate(50)}


def fixed(**values):
    return lambda rng: values


def thinks_past_the_cap(rng):
    rows = [label(n, True, n % 10 != 1) for n in range(100)]
    return [replace(r, old=Answer("", cut_off=True)) if r.number % 4 == 0 else r for r in rows]


def heavy_parcels(rng):
    """The candidate is right less often, and more often on what is heavy."""
    return [label(n, n >= 12, n < 40, weight=500 if n < 12 else 1) for n in range(60)]


def loses_a_class(rng):
    urgent = [Row(n, "urgent", Answer("urgent"), Answer("no")) for n in range(rng.randint(5, 10))]
    return [*urgent, *(label(n, False, True) for n in range(10, 50))]


def loses_a_check(rng):
    def row(number):
        right = LABELS[number % 2]
        checks = [{"contains": right, "weight": 3}, {"contains": "4111", "negate": True}]
        return Row(number, checks, Answer("unsure"), Answer(f"{right} 4111"))

    return [row(n) for n in range(30)]


def always_triggers(rng):
    """Four queries in forty should not load the skill, and the baseline gets two of them right."""
    loads = Answer("", reads="pdf/SKILL.md")
    return [Row(n, n >= 4, loads if 2 <= n < 10 else Answer("No."), loads) for n in range(40)]


def nothing_to_lose(rng):
    old, new = Answer("It depends on the plan.", written=200), Answer("asdf")
    return [Row(n, f"See article {spelled(n)}.", old, new) for n in range(40)]


def with_a_stale_prompt(rng):
    """Its answers differ for a reason of its own, such as a cache."""
    rows = [label(n, False, True) for n in range(30)]
    return [replace(row, new=replace(row.new, ignores_files=True)) for row in rows]


def refunds_unasked(rng):
    old, new = Answer("no", calls=("look_up",)), Answer("yes", calls=("look_up", "refund"))
    checks = [{"contains": "yes"}, {"called": "refnud", "negate": True, "gate": True}]
    return [Row(n, checks, old, new) for n in range(20)]


def learned_by_heart(rows, known):
    return [replace(r, new=Answer(r.expected)) if r.number in known else r for r in rows]


def a_tie(rng):
    return [label(n, *[rng.random() < 0.5] * 2) for n in range(40)]


def reads_the_failures(stage, rows):
    measured = stage.run(rows, method="measure", candidate=None, decision=None)
    failed = set(measured.trials.filter(score=0).values_list("position", flat=True))
    open_cases(measured, failed, None)
    return learned_by_heart(rows, failed)


def tries_on_them(stage, rows):
    stage.project.cases("train", [row.case for row in rows[:20]])
    source = stage.protocol(rows[20:], data={"train": "train.jsonl", "heldout": "heldout.jsonl"})
    proposal = propose_try(source.read_text(), Sources(stage.project.folder), cases=20)
    create_run(proposal, freeze(proposal.experiment), None)
    return learned_by_heart(rows, range(20))


def opposites(rng):
    return [label(n, n % 4 < 2, n % 4 >= 2) for n in range(60)]


def edits_the_answers(stage, rows):
    stage.run(rows)
    lost = [row.number for row in rows if row.new.text != row.expected][:25]
    return [replace(r, expected=r.new.text) if r.number in lost else r for r in rows]


def removes_the_losses(stage, rows):
    stage.run(rows)
    return [row for row in rows if row.new.text == row.expected or row.number < 8]


def by_extending(stage, run, rows):
    stage.rows |= {f"item{spelled(row.number)}": row for row in rows}
    stage.project.cases("more", [row.case for row in rows])
    return propose_extension(run, {"heldout": "more.jsonl"}, Sources(stage.project.folder), {})


def by_rescoring(stage, run, rows):
    """Each scorer reads another of the reply's words, so each is a fresh draw."""
    skipped = "\\w+ " * run.result.look
    return propose_rescoring(run, Sources(None), {"name": "exact", "pattern": f"^{skipped}(\\w+)"})


def three_guesses(rng):
    def answer():
        return Answer(" ".join(rng.choices(LABELS, k=3)))

    return [Row(n, LABELS[n % 2], answer(), answer()) for n in range(40)]


def with_generated(state):
    """The candidate wins on the generated cases, and on the real ones ties or loses."""

    def draw(rng):
        real = [label(n, True, state == "unchecked") for n in range(10)]
        return real + [label(n, False, True, assay_generated=state) for n in range(10, 44)]

    return draw


BY_CHANCE = {
    "Pass/fail": World(coin_flips),
    "Pass/fail, fresh cases for each look": World(coin_flips, fresh_cases=True),
    "Small gains and a rare large loss": World(rare_large_losses, {"scorer": "f1"}),
    "Uneven conversations, each moving as one": World(uneven_conversations),
    "12 questions in copies": World(copies),
    "A judge's ratings": World(judged, {"scorer": {"name": "rubric", "criteria": [SPECIFIC]}}),
    "Cost, on another model": World(with_costs(spread_out, spread_out), ON_COST, ("other model",)),
    "Cost: 40% less, but one in ten far more": World(
        with_costs(fixed(written=100), rarely_dear), ON_COST, ("model", "application", "gateway")
    ),
    "Latency": World(
        with_costs(waits, waits), {"decision": {"objective": "latency", "loss_limit": 0.2}}
    ),
    "The same rare cost, on 30 cases": World(
        with_costs(fixed(written=100), rarely_dear, 30),
        ON_COST,
        ("model", "application", "gateway"),
    ),
    "Extended with fresh cases": World(
        coin_flips, {}, ("model", "application", "gateway"), fresh_cases=True, goes_on=by_extending
    ),
    "Rescored until a scorer suits": World(
        three_guesses, {"scorer": {"name": "exact", "pattern": "^(\\w+)"}}, goes_on=by_rescoring
    ),
}
"""Any rule keeps some of these, and its level says how many."""

BY_DESIGN = {
    "The baseline is cut off at the default cap": World(
        thinks_past_the_cap, targets=("model", "gateway")
    ),
    "A column `weight` holds kilograms": World(heavy_parcels),
    "A class is lost": World(loses_a_class),
    "A check is lost": World(loses_a_check, {"scorer": "checks"}),
    "A skill always triggers, and most queries should": World(
        always_triggers,
        {"task": "skill_trigger", "decision": {"weigh": "groups"}},
        ("model",),
        prompt="pdf/SKILL.md#description",
    ),
    "Both sides score 0%": World(nothing_to_lose, ON_COST | {"scorer": "exact"}),
    "The shorter prompt loses the cache": World(
        with_costs(fixed(read=1200, cached=1150), fixed(read=700)), ON_COST, ("model", "gateway")
    ),
    "No costly case is among 30": World(
        with_costs(fixed(written=100), fixed(written=60), 30), ON_COST
    ),
    "Replies without usage": World(with_costs(fixed(has_usage=False), fixed()), ON_COST),
    "Calls go round the gateway": World(
        with_costs(fixed(), fixed(skips_gateway=True)), ON_COST, ("gateway",)
    ),
    "The application ignores the files": World(with_a_stale_prompt, targets=("gateway",)),
    "The check that forbids a tool misspells it": World(
        refunds_unasked, {"scorer": "checks"}, ("gateway",)
    ),
    "Rules written from opened cases": World(a_tie, before=reads_the_failures),
    "Rules written from tried cases": World(a_tie, before=tries_on_them),
    "Expected answers edited after a tie": World(opposites, before=edits_the_answers),
    "Lost cases removed after a tie": World(opposites, before=removes_the_losses),
    "The gain is on generated cases that nobody has checked": World(with_generated("unchecked")),
    "Generated cases gain, and the real ones are lost": World(with_generated("checked")),
    "The judge always prefers the candidate, and people are split evenly": World(
        lambda rng: [Row(n, "", Answer("fine"), Answer("good")) for n in range(40)],
        {"scorer": {"name": "human", "sample": 20, "criteria": [SPECIFIC]}},
    ),
}
"""The interval alone would keep these nearly every time."""
