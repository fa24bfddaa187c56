"""Prompts as applications really write them: computed parts, arguments, branches and imports."""

import random

import pytest

from methods.core.errors import AssayError
from methods.core.rendering.checks import CandidateRules
from methods.core.rendering.prompt import Prompt, prompt_variables
from methods.core.strings.bundles import UNSTATED, bundle_of
from methods.core.strings.codecs import read_string, write_string
from methods.core.strings.files import held, written
from methods.core.template import VARIABLE

DEDENT = 'import dedent from "dedent"\n'


def bundle(files, *entries):
    data = {path: text.encode() for path, text in files.items()}
    return bundle_of(entries, lambda _: data, UNSTATED, str), data


@pytest.mark.parametrize(
    ("address", "source", "text"),
    [
        ("a.py#P", 'P = f"On {date.today()}: {q}"', "On {{date_today}}: {{q}}"),
        ("a.py#P", 'P = f"See {text[:500]} {n:.2f}"', "See {{text_500}} {{n_2f}}"),
        ("a.py#P", """P = f"Be {'brief' if vip else ''}." """, "Be {{vip_result}}."),
        ("a.py#P", """P = f"Say {d.get('tone')}." """, "Say {{d_get_tone}}."),
        ("a.py#P", 'P = "Tags: " + ", ".join(tags)', "Tags: {{join_tags}}"),
        ("a.py#P.then", 'P = "Be kind." if vip else ""', "Be kind."),
        ("a.ts#P", "const P = `Of ${xs.map((x) => `- ${x}`)}.`", "Of {{xs_map_x}}."),
        ("a.ts#ask.run.system", 'function ask() { const {text} = run({system: "Hi"}) }', "Hi"),
        ("a.ts#P.a_b", 'const P = {"a b": "Call f(x)."}', "Call f(x)."),
        ("a.ts#P", f"{DEDENT}const P = dedent`\n  Hi ${{x}}\n\n    - a\n`", "Hi {{x}}\n\n  - a"),
        ("a.py#instructions@2", 'Agent(instructions="One")\nAgent(instructions="Two")', "Two"),
        ("a.py#f.return@1", 'def f(x):\n    if x:\n        return "One"\n    return "Two"', "One"),
        ("s/SKILL.md#description", "---\nname: s\ndescription: For PDFs.\n---\nBody", "For PDFs."),
    ],
)
def test_it_is_read_and_written_with_the_code_untouched(address, source, text):
    string = read_string(address, source.encode())
    assert string.text == text
    changed = write_string(address, source.encode(), f"Now. {text}", string.form).decode()
    assert changed.replace("Now. ", "") == source


def test_moved_expressions_give_the_program_the_tested_text():
    source = (
        """P = f"A {t[:2]} b {t[2:]} c {'x' if t else ''} " f'''d {t.replace("a", "'")} ''' """
        """+ "\\n".join(t) + f" e {len(t):03} {t}\""""
    )
    string, scope = read_string("a.py#P", source.encode()), {"t": "abcd"}
    shown = ["ab", "cd", "x", "'bcd", "a\nb\nc\nd", "004", "abcd"]
    values = dict(zip(VARIABLE.findall(string.text), shown, strict=True))
    rng = random.Random(1)
    for _ in range(40):
        parts = [*(f"{{{{{name}}}}}" for name in values), '"', "it's", "\n", "{ ", "\\"]
        text = " ".join(rng.sample(parts, len(parts)))
        exec(write_string("a.py#P", source.encode(), text, string.form), scope)
        assert scope["P"] == VARIABLE.sub(lambda found: values[found[1]], text)


JOINED = """\
const basePrompt = "Be kind.";
const toolsPrompt = "Use tools.";
export function system(tools) {
  if (!tools) return `${basePrompt}`;
  return `${basePrompt} ${toolsPrompt}`;
}
"""


def test_a_constant_changes_inside_the_prompt_that_joins_it():
    before, files = bundle({"p.ts": JOINED}, "p.ts#basePrompt", "p.ts#system.return@2")
    after = before.with_text("p.ts#basePrompt", "Be brief.")
    assert [turn["content"] for turn in Prompt(after).messages("Hi")] == [
        "Be brief. Use tools.",
        "Hi",
    ]
    assert written(before, after, files, {}) == {"p.ts": JOINED.replace("kind", "brief").encode()}
    with pytest.raises(AssayError, match="constant"):
        held(before, {"p.ts": JOINED.replace("Use", "Avoid").encode()})


@pytest.mark.parametrize(
    "files",
    [
        {"app/a.py": 'from .c import SHOP as S\nP = f"At {S}."', "app/c.py": 'SHOP = "Acme"'},
        {"app/a.py": 'from app.c import S\nP = f"At {S}."', "app/c.py": 'S = "Acme"'},
        {"a.ts": 'import {S} from "@/c"\nconst P = `At ${S}.`', "src/c.ts": 'const S = "Acme"'},
    ],
)
def test_an_imported_constant_is_no_variable_of_a_case(files):
    found, data = bundle(files, f"{next(iter(files))}#P")
    assert held(found, data) == found.files
    with pytest.raises(AssayError, match="a constant"):  # No run has tested the other text.
        held(found, {path: text.replace(b"Acme", b"Other") for path, text in data.items()})
    assert Prompt(found).messages("Hi")[0] == {"role": "system", "content": "At Acme."}


def test_other_text_inside_an_expression_is_not_taken_for_the_tested_prompt():
    found, data = bundle({"a.py": """P = f"Be {'kind' if vip else ''}." """}, "a.py#P")
    with pytest.raises(AssayError, match="an expression"):
        held(found, {"a.py": data["a.py"].replace(b"kind", b"rude")})
    assert b"vip" not in written(found, found.with_text("a.py#P", "Be."), data, {})["a.py"]


def test_a_sample_at_the_top_of_a_script_stays_a_variable():
    source = 'question = "Why?"\nbase_prompt = "A"\ndef f(base_prompt):\n'
    found, _ = bundle({"a.py": source + '    return f"{base_prompt} {question}"'}, "a.py#f.return")
    assert prompt_variables(found) == {"base_prompt", "question"}


def test_a_prompt_with_no_place_for_the_input_is_the_system_turn():
    found, _ = bundle({"p.md": "Their plan is {{plan}}."}, "p.md")
    assert Prompt(found).messages("Refund?", variables={"plan": "Pro"}) == [
        {"role": "system", "content": "Their plan is Pro."},
        {"role": "user", "content": "Refund?"},
    ]


def test_a_skills_description_keeps_to_its_limit():
    found, _ = bundle({"SKILL.md": "---\ndescription: Short.\n---\n"}, "SKILL.md#description")
    long = found.with_text("SKILL.md#description", "word " * 300)
    assert "1,024" in CandidateRules(found).problems(long)[0]
