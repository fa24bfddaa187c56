"""The options of `ace`."""

from pydantic import Field

from methods.core.framework.method import Method
from methods.core.settings import InputFile


class AceOptions(Method, frozen=True):
    name = "ace"
    title = "Learn from the cases"
    version = 4
    shares_a_run = True

    examples: int = Field(40, ge=0, le=200)
    """The most training cases that are first tried in the prompt. Half are left to learn from."""
    epochs: int = Field(1, ge=1, le=100)
    """Passes over the training cases. After the first, each takes those that are still missed."""
    batch_size: int = Field(16, ge=1, le=256)
    """Cases answered between two changes of the playbook. 1 is the published loop."""
    max_rounds: int = Field(0, ge=0, le=10)
    """How often a wrong answer is tried again with its lesson, and reflected on anew."""
    max_tokens: int = Field(4000, ge=50)
    """The playbook's cap, at four bytes a token."""
    checkpoints: int = Field(3, ge=1, le=100)
    """How many playbooks are validated, evenly spaced; the final one is the last of them."""
    labels: bool = True
    """Show the reflector the scorer's feedback. Without, it judges each answer by itself."""
    lean: bool | None = None
    """Ask only about mistakes, for one short rule each, with no curator. By default, this is
    done where the answers are labels."""
    online: bool = False
    """Take the cases once, in their order, and report the score of each before it is learned."""
    playbook: InputFile | None = None
    """A file in the published line format to start from, in place of the prompt's own block."""
