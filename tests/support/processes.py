"""Looking at the processes that a test has started."""

from pathlib import Path


def is_running(pid):
    """One that has ended counts as gone, whether or not its parent has collected it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
