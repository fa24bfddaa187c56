"""A hash of a Python function's source, by which a run knows it again."""

import inspect
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType

from methods.core.canonical import digest


def fingerprint(function: object) -> str:
    """Of the function, and of the functions, classes and strings of its module that it names."""
    return digest(list(_parts(function, _module_of(function), set())))


def _module_of(function: object) -> str | None:
    if isinstance(function, partial):
        return _module_of(function.func)
    return getattr(function, "__module__", None)


def _parts(thing: object, module: str | None, seen: set[int]) -> Iterator[str]:
    # Numbers and containers are left out: they are often counters and caches, which change.
    if isinstance(thing, str):
        yield thing
    elif id(thing) not in seen and callable(thing) and _module_of(thing) == module:
        seen.add(id(thing))
        thing = inspect.unwrap(thing)
        if isinstance(thing, FunctionType):
            yield _source(thing)
        for named in _named_by(thing):
            yield from _parts(named, module, seen)


def _named_by(thing: object) -> list[object]:
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if inspect.ismethod(thing):
        return [thing.__func__, *_named_by(thing.__self__)]
    if isinstance(thing, type):
        return [member for name, member in vars(thing).items() if name != "__module__"]
    if not isinstance(thing, FunctionType):
        return [type(thing), *getattr(thing, "__dict__", {}).values()]
    names = sorted({name for code in _codes(thing.__code__) for name in code.co_names})
    enclosed = inspect.getclosurevars(thing).nonlocals.values()
    return [*map(thing.__globals__.get, names), *enclosed, *(thing.__defaults__ or ())]


def _source(function: FunctionType) -> str:
    # A lambda shares its line with other code, and what was typed at a prompt has no source.
    if function.__name__ != "<lambda>":
        try:
            return inspect.getsource(function)
        except OSError:
            pass
    return repr([(c.co_code, c.co_names, _constants(c)) for c in _codes(function.__code__)])


def _constants(code: CodeType) -> list[object]:
    plain = [each for each in code.co_consts if not isinstance(each, CodeType)]
    return [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in plain]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
