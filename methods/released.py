"""Import paths of earlier releases, which keep working after their code has moved.

A package's released.json says where each old module is now, under "*", and where any name went
that did not go with it.
"""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType


def forward(places: Mapping[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`, which imports each name from its place when it is first used."""

    def find(name: str) -> object:
        if name in places:
            return resolve_name(places[name])
        if "*" in places and not name.startswith("__"):
            return getattr(resolve_name(places["*"]), name)
        raise AttributeError(name)

    return find


class OldPaths:
    def __init__(self, package_file: str) -> None:
        self._moved = json.loads(Path(package_file).with_name("released.json").read_bytes())

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, _: object = None
    ) -> ModuleSpec | None:
        if name not in self._moved:
            return None
        real, places = PathFinder.find_spec(name, path), self._moved[name]
        origin = real and real.origin

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                vars(module)["__getattr__"] = forward(places)
                if origin:
                    super().exec_module(module)

        spec = real if real and origin else ModuleSpec(name, None, is_package=True)
        spec.loader = Loader(name, origin or "")
        return spec
