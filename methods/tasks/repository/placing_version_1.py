"""Where a run that pinned no placing put a bundle's files. It resumes with the same commands."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from methods.core.bundle import Bundle
from methods.core.rendering.front_matter import SKILL
from methods.core.steps import Steps
from methods.core.workspace import Workspace, is_under
from methods.tasks.repository.entries import Tree
from methods.tasks.repository.placing import Placed
from methods.tasks.repository.programs import INSTRUCTIONS, Kind
from methods.tasks.repository.reach import COMMENT, DESCRIPTION, TELLING_CHARACTERS

FRONT_MATTER = re.compile(r"(?s)\A---\r?\n(.*?)\n---[ \t]*(?:\r?\n|\Z)")


class FirstPlacing:
    async def place(self, steps: Steps, bundle: Bundle, kind: Kind, start: Workspace) -> Placed:
        moved = place(bundle, kind)
        beside, own = moved.beside_skills(start), [*moved.hidden, bundle.folder]
        own += [path for path in beside.files if path not in start.files]
        below = start.with_hashes({p: None for p in start.files if is_under(p, own)})
        files = Tree(files=dict((await Workspace.of(steps.store, moved.files)).files))
        return Placed(files.over(beside.over(below)), own, sought_lines(bundle))


@dataclass(frozen=True)
class Moved:
    files: Mapping[str, bytes]
    skills: Mapping[str, str]
    """The folder in which the agent finds each skill, by the folder that the bundle has it in."""
    hidden: list[str]
    """What the agent must not find of the task's own."""

    def beside_skills(self, start: Workspace) -> Tree:
        """The task's own files of each skill, such as its scripts, where the skill now is."""
        moved = {
            path: new + path.removeprefix(old)
            for old, new in self.skills.items()
            for path in start.files
            if old and is_under(path, [old])
        }
        return Tree(
            files={new: start.files[old] for old, new in moved.items()},
            executable=[new for old, new in moved.items() if old in start.executable],
        )


def place(bundle: Bundle, kind: Kind) -> Moved:
    """Each file is at its own path too, since others may refer to it there."""
    files, paths = dict(bundle.files), [PurePosixPath(path) for path in bundle.prompts]
    skills = {
        "/".join(path.parent.parts): f"{kind.skills}/{path.parent.name or 'skill'}"
        for path in paths
        if path.name == SKILL
    }
    rest = [p for p in paths if p.name != SKILL and not is_under(str(p), filter(None, skills))]
    for old, new in skills.items():
        own = [path for path in bundle.files if is_under(path, [old or SKILL])]
        files |= {f"{new}/{path.removeprefix(old).lstrip('/')}": files[path] for path in own}
    named = [path for path in rest if path.name in INSTRUCTIONS]
    for path in named:
        files.setdefault(str(path.with_name(kind.instructions)), files[str(path)])
    if rest and not named:
        files[kind.instructions] = "\n\n".join(bundle.text(str(path)) for path in rest).encode()
    places = [PurePosixPath(path) for path in files if PurePosixPath(path).name in INSTRUCTIONS]
    hidden = [str(path.with_name(shadow)) for path in places for shadow in kind.shadows]
    return Moved(files, skills, [*files, *hidden])


def sought_lines(bundle: Bundle) -> dict[str, list[str]]:
    """By what each file would be known in a request. A skill's description travels apart."""
    return {name: lines for path in bundle.prompts for name, lines in _parts(bundle, path) if lines}


def _parts(bundle: Bundle, path: str) -> Iterator[tuple[str, list[str]]]:
    text = bundle.text(path)
    if front := FRONT_MATTER.match(text):
        text = text[front.end() :]
        if PurePosixPath(path).name == SKILL:
            yield f"{path} (its description)", [d.strip() for d in DESCRIPTION.findall(front[1])]
    # Claude Code leaves comments out.
    pieces = (line.strip() for piece in COMMENT.split(text) for line in piece.splitlines())
    lines = list(dict.fromkeys(filter(None, pieces)))
    yield path, [line for line in lines if len(line) >= TELLING_CHARACTERS] or lines
