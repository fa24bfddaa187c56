"""Any text goes through each codec, and comes back through that language's own parser."""

import inspect
import json
import shutil
import subprocess
import textwrap
import tomllib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from methods.core.errors import AssayError
from methods.core.strings.codecs import read_string, write_string
from methods.core.template import VARIABLE
from tests.support.services import needs

EXAMPLES = 15
AWKWARD = [
    *"\"'`\\${}%#:-|>&*[], \t\n\r\0\x85\u2028\ufeffé😀",
    '"""',
    "'''",
    "${",
    "\n\n",
    "\n  ",
    "no",
]
TEXT = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=10).map("".join)
TICKET = "<the ticket>"

PYTHON = [
    'P = "Route it."',
    "P = u'Route\\u2014it.'",
    'P = r"Match \\d+."',
    'P = """\\\nRoute it.\nBe brief.\n"""',
    "P = r'''Route it.\nMatch \\d+.'''",
    'P = f"Route {ticket} as {{json}}."',
    "P = f'''Route it.\n{row[\"text\"]}\n'''",
    'P = rf"Match \\d in {ticket}."',
    'P = "Route {ticket} as {{json}}.".format(ticket=ticket)',
    'P = (\n    "Route it.\\n"  # kept\n    "Be brief.\\n"\n    f"Ticket: {ticket}"\n)',
    'P = "Route " + ticket + (" now" + ".")',
    'P = "\\n".join([\n    "Route it.",  # kept\n    "Be " "brief.",\n    ticket,\n])',
    'P = textwrap.dedent("""\\\n    Route it.\n      Be brief.\n    """)',
    'P = textwrap.dedent(f"""\n    Route it.\n\n    {ticket}\n    """).strip()',
    'P = inspect.cleandoc("""Route it.\n    Be brief.""")',
    'P = """\nRoute {ticket}.\n""".lstrip("\\n").format(ticket=ticket)',
]
SCRIPT = [
    "const P = 'Route it.';",
    'const P = "Route\\x20it \\ud83d\\ude00.";',
    "const P = `Route \\`it\\`.\n${ticket}\n`;",
    "const P = `\n  Route ${row.text}.\n`.trim();",
    'const P =\n  "Route it.\\n" + // kept\n  "Ticket: " +\n  ticket;',
    'const P = [\n  "Route it.", // kept\n  `${ticket}`,\n].join("\\n");',
]
YAML = [
    "a:\n  p: Route it.  # kept\n  z: 1\n",
    "a:\n  p: 'Route it.'\n  z: 1",
    'a:\n  z: 1\n  p: "Route\n    it."',
    "a:\n  p: |  # kept\n      Route it.\n\n  # also kept\n  z: 1\n",
    "a:\n  p: &named >-\n    Route\n    it.\n  z: 1\n",
    "a:\n  p: |+\n    Route it.\n\n  z: 1\n",
    "a: {p: Route it., z: 1}\n",
    "a:\n  p:\n    Route it.\n  z: 1\n",
]
JSON = ['{"q": "p", "a": {"p": "p",\n "z": 1}}', '{"a": {"z": 1, "p": "Caf\\u00e9"}}']
TOML = [
    '[a]  # "p"\n"p" = "p"  # kept\nz = 1\n',
    "a.p = 'Route it.'\na.z = 1",
    '[a]\np = """\nRoute \\\n  it."""\nz = 1\n',
    "a = {p = '''Route it.''', z = 1}\n",
]


def rewritten(address, source, newline, one, other, keep):
    """The file with new text around its variables, and what a program should then get."""
    data = source.replace("\n", newline).encode()
    old = read_string(address, data)
    variables = "".join(found[0] for found in VARIABLE.finditer(old.text))
    one, other = (VARIABLE.sub("", text) for text in (one, other))
    middle = old.text if keep else variables
    text = old.form.settled(f"{one}{middle}{other}")
    if VARIABLE.findall(text) != VARIABLE.findall(old.text):
        text = old.text
    changed = write_string(address, data, text, old.form)
    assert write_string(address, changed, old.text, old.form, like=data) == data
    assert changed.count(b"kept") >= data.count(b"kept")
    return changed.decode(), VARIABLE.sub(TICKET, text)


def changes(test):
    ends = st.sampled_from(["\n", "\r\n"])
    return settings(max_examples=EXAMPLES)(
        given(newline=ends, one=TEXT, other=TEXT, keep=st.booleans())(test)
    )


@pytest.mark.parametrize("source", PYTHON)
@changes
def test_python_gets_the_text(source, newline, one, other, keep):
    changed, text = rewritten("a.py#P", f"A = 'é'\n{source}\nZ = 1\n", newline, one, other, keep)
    names = {"ticket": TICKET, "row": {"text": TICKET}, "textwrap": textwrap, "inspect": inspect}
    exec(changed, names)
    assert (names["A"], names["P"], names["Z"]) == ("é", text, 1)


@pytest.mark.parametrize(
    ("suffix", "load", "source"),
    [
        *(("yaml", yaml.safe_load, each) for each in YAML),
        *(("json", json.loads, each) for each in JSON),
        *(("toml", tomllib.loads, each) for each in TOML),
    ],
)
@changes
def test_configuration_holds_the_text(suffix, load, source, newline, one, other, keep):
    changed, text = rewritten(f"a.{suffix}#/a/p", source, newline, one, other, keep)
    assert load(changed) == load(source) | {"a": {"p": text, "z": 1}}


def test_node_gets_the_text():
    needs(shutil.which("node"), "Node.js is not installed")
    made = []

    @changes
    def collect(newline, one, other, keep):
        made.extend(
            rewritten(f"a.{suffix}#P", source, newline, one, other, keep)
            for suffix, source in zip(["js", "ts"] * 3, SCRIPT, strict=True)
        )

    collect()
    program = """
        const [ticket, sources] = JSON.parse(require("fs").readFileSync(0, "utf8"));
        const run = (source) => new Function("ticket", "row", `${source}\nreturn P`);
        console.log(JSON.stringify(sources.map((s) => run(s)(ticket, {text: ticket}))));
    """
    sent = json.dumps([TICKET, [source for source, _ in made]]).encode()
    said = subprocess.run(["node", "-e", program], input=sent, capture_output=True, check=True)
    assert json.loads(said.stdout) == [text for _, text in made]


@pytest.mark.parametrize(
    ("address", "source", "edit", "wanted"),
    [
        (
            "a.py#route.prompt",
            'def route(t):\n    prompt = (\n        "One.\\n"  # why\n'
            '        f"Ticket: {t}"\n    )\n',
            ("Ticket", "Two {}.\nTicket"),
            'def route(t):\n    prompt = (\n        "One.\\n"\n        "Two {}.\\n"  # why\n'
            '        f"Ticket: {t}"\n    )\n',
        ),
        (
            "a.py#P",
            'P = dedent("""\n    One \\u2014 two.\n    Three.\n    """).strip()\n',
            ("Three.", 'Say "3".\n\nFour.'),
            'P = dedent("""\n    One \\u2014 two.\n    Say "3".\n\n    Four.\n    """).strip()\n',
        ),
        (
            "a.ts#prompts.route",
            "export const prompts = { route: 'One.' as const };\n",
            ("One.", "One.\n`Two`"),
            "export const prompts = { route: `One.\n\\`Two\\`` as const };\n",
        ),
        (
            "a.yaml#/0/goal",
            "\ufeff- goal: Route {ticket}  # why\n  model: small\n",
            ("Route", "Be brief.\nRoute"),
            "\ufeff- goal: |-  # why\n    Be brief.\n    Route {ticket}\n  model: small\n",
        ),
        ("a.yaml#/model", "model: gpt-4o # why\n", ("4o", "4o-mini"), "model: gpt-4o-mini # why\n"),
        ("a.yaml#/model", "model: yon\n", ("yon", "on"), 'model: "on"\n'),
    ],
)
def test_a_change_is_written_as_a_person_would(address, source, edit, wanted):
    old = read_string(address, source.encode())
    assert (
        write_string(address, source.encode(), old.text.replace(*edit), old.form).decode() == wanted
    )


@pytest.mark.parametrize(
    ("address", "source", "said"),
    [
        ("a.py#P", "\nP = load('p.txt')", "line 2: Assay cannot tell what text `load('p.txt')`"),
        ("a.py#P", 'P = " ".join(["a", *more])', "`*more`"),
        ("a.py#P", 'P = "a" if x else "b"', "line 1"),
        ("a.py#P", 'P = b"a"', "line 1"),
        ("a.py#P", 'P = "a"\nP += "b"', "lines 1, 2. Address one of them: P@1, P@2"),
        ("a.py#P", 'P = "a %s"\n\nask(P % x)', "line 3: P is filled with %"),
        ("a.py#P", 'P = "a {}".format(x)', "`{}` is not a field with a plain name"),
        ("a.py#P", 'Q = "a"\nP = Q', "only passes on Q"),
        ("a.py#P.0", 'P = dedent(" a")', "only a part of P"),
        ("a.py#P", '# coding: latin-1\nP = "a"', "another encoding"),
        ("a.py#P", 'P = "a"\ndef (', "line 2: Assay cannot parse"),
        ("a.py#SYSTM", 'SYSTEM = "a"', "Did you mean 'SYSTEM'?"),
        ("a.ts#P", "const P = dedent`a`", "line 1"),
        ("SKILL.md#description", "---\nname: a\n---\n", "has no description"),
        ("a.js#P", 'const P = "\\ud800"', "half of a surrogate pair"),
        ("a.yaml#/b", "a: &x text\nb: *x", "line 1: /b is an alias"),
        ("a.yaml#/a", "a: 12", "not a string"),
        ("a.yaml#/a", "a: b\n---\na: c", "not one valid YAML document"),
        ("a.json#/a", '{"a": "b",}', "not valid JSON"),
        ("a.toml#/a", "a = [1]", "not a string"),
    ],
)
def test_what_cannot_be_understood_is_refused(address, source, said):
    with pytest.raises(AssayError) as refusal:
        read_string(address, source.encode())
    assert said in refusal.value.message
