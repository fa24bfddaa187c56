"""Looking at the processes that a test has started."""

from pathlib import Path

from tests.support.project import children_of


def descendants_of(pid):
    return [each for child in children_of(pid) for each in (child, *descendants_of(child))]


def is_running(pid):
    """One that has ended counts as gone, whether or not its parent has collected it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
