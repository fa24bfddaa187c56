import pytest

from methods.core.errors import AssayError
from methods.research.inputs import MOST_READ_CHARACTERS, Skill, SkillLibrary


@pytest.mark.parametrize(
    "guide",
    [
        "---\nname: fit\ndescription: Fit a line.\n---\n# Other\n",
        "\ufeff--- \r\ndescription: >\r\n  Fit a\r\n  line.\r\n--- \r\nOther",
        "---\ndescription: not: YAML\n---\n\n# Fit a line.\n",
        "# Fit a line.\n\nOther",
    ],
)
def test_a_skill_is_described_by_its_front_matter_or_first_line(guide):
    assert Skill("fit", {"SKILL.md": guide.encode()}).description == "Fit a line."


def test_the_prompt_keeps_a_bounded_amount_of_reading():
    library = SkillLibrary(
        [Skill("fit", {"SKILL.md": b"Short.", "long": b"x" * MOST_READ_CHARACTERS})]
    )
    library.open("fit", "SKILL.md")
    with pytest.raises(AssayError, match="copy_skill_resource"):
        library.open("fit", "long")
    assert library.read == {"fit/SKILL.md": "Short."}
