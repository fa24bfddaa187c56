"""A bundle's files in the agent's copy, which is the task's repository with the change applied."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic import BaseModel

from methods.core.bundle import Bundle
from methods.core.rendering.front_matter import SKILL
from methods.core.steps import Steps
from methods.core.workspace import Workspace, is_under
from methods.tasks.repository.entries import Tree
from methods.tasks.repository.programs import INSTRUCTIONS, Kind
from methods.tasks.repository.reach import sought_parts


@dataclass(frozen=True)
class Placed:
    copy: Workspace
    paths: Sequence[str]
    """Those that were given to the bundle, and so are no part of the patch."""
    sought: Mapping[str, Sequence[str]]


class Placing(BaseModel, frozen=True):
    """Nothing of the task's own is replaced or hidden, except by a file of the same path."""

    in_repository: bool = False
    """Whether the bundle's paths are those of a repository, into which it would be committed."""
    links: dict[str, str] = {}
    """That repository's symbolic links to instructions, which a task's snapshot leaves out."""

    async def place(self, steps: Steps, bundle: Bundle, kind: Kind, start: Workspace) -> Placed:
        own = await Workspace.of(steps.store, bundle.files)
        kept = start.with_hashes({p: None for p in start.files if is_under(p, [bundle.folder])})
        copy = Tree(files=dict(own.files), executable=list(kept.executable)).over(kept)
        paths = [*bundle.files, bundle.folder]
        for place, source in self.copies(bundle, kind, copy).items():
            copy = _copied(copy, source, place).over(copy)
            paths.append(place)
        if text := self.joined(bundle, kind, copy):
            copy = copy.with_hashes({kind.instructions: await steps.store(text.encode())})
            paths.append(kind.instructions)
        return Placed(copy, paths, sought_parts(bundle))

    def copies(self, bundle: Bundle, kind: Kind, copy: Workspace) -> dict[str, str]:
        """By each further place, the file or folder that is copied there."""
        copies = dict(self.links)
        for place, source in self._installed(bundle, kind):
            is_linked = is_under(place, self.links)
            if not is_linked and not any(is_under(path, [place]) for path in copy.files):
                copies[place] = source
        return copies

    def _installed(self, bundle: Bundle, kind: Kind) -> Iterator[tuple[str, str]]:
        """A skill may be kept anywhere, for its users to install. Text has no place of its own."""
        for path in _outside_agents_folders(bundle):
            if path.name == SKILL and path.parent.name:
                yield f"{kind.skills}/{path.parent.name}", str(path.parent)
            elif path.name == SKILL:
                yield f"{kind.skills}/skill/{SKILL}", SKILL
            elif path.name in INSTRUCTIONS and not self.in_repository:
                yield str(path.with_name(kind.instructions)), str(path)

    def joined(self, bundle: Bundle, kind: Kind, copy: Workspace) -> str:
        """The instructions, where files from no repository would otherwise be read by nothing."""
        paths = _outside_agents_folders(bundle)
        names = {PurePosixPath(path).name for path in bundle.prompts}
        if self.in_repository or kind.instructions in copy.files or names & INSTRUCTIONS:
            return ""
        skills = [str(path.parent) for path in paths if path.name == SKILL]
        loose = [p for p in paths if p.name != SKILL and not is_under(str(p), skills)]
        return "\n\n".join(bundle.text(str(path)) for path in loose)


def _outside_agents_folders(bundle: Bundle) -> list[PurePosixPath]:
    """A folder such as `.claude` is one agent's own. That agent finds its files, and no other."""
    paths = map(PurePosixPath, bundle.prompts)
    return [path for path in paths if not any(p.startswith(".") for p in path.parent.parts)]


def _copied(copy: Workspace, source: str, place: str) -> Tree:
    moved = {p: place + p.removeprefix(source) for p in copy.files if is_under(p, [source])}
    return Tree(
        files={new: copy.files[old] for old, new in moved.items()},
        executable=[new for old, new in moved.items() if old in copy.executable],
    )
