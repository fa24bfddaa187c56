"""The tools that every agent has."""

import re
from difflib import get_close_matches
from typing import Any

from pydantic import Field

from methods.agent.loop import AgentLoop, Arguments, Finish, Tool, workspace_path
from methods.core.errors import AssayError
from methods.core.images import media_type
from methods.core.sandbox import INPUTS, CommandResult
from methods.core.wording import count, first_few, shorten
from methods.core.workspace import Workspace, is_under

PAGE_CHARACTERS = 20_000
LISTED_FILES = 300
MOST_IMAGE_BYTES = 3 * 10**6


class ReadFile(Arguments, frozen=True):
    path: str
    offset: int = Field(0, ge=0)
    """The character to start from, for a long file."""


class WriteFile(Arguments, frozen=True):
    path: str
    content: str


class ReplaceText(Arguments, frozen=True):
    path: str
    old: str
    """A passage that the file has once, letter for letter. With "", `new` is added at the end."""
    new: str


class ViewImage(Arguments, frozen=True):
    path: str


class ListFiles(Arguments, frozen=True):
    path: str = "."


class RunPython(Arguments, frozen=True):
    argv: list[str] = Field(min_length=1)
    """The script and its arguments, or "-c" and the code."""


class FinishWith(Arguments, frozen=True):
    answer: str = ""


def _locate(agent: AgentLoop, written: str) -> tuple[Workspace, str]:
    if agent.inputs.files and is_under(written, [INPUTS]):
        return agent.inputs, workspace_path(written.removeprefix(INPUTS).lstrip("/"))
    return agent.workspace, workspace_path(written)


def _load(agent: AgentLoop, written: str) -> bytes:
    place, path = _locate(agent, written)
    if path not in place.files:
        raise AssayError(f"There is no file {written}. list_files shows what there is.")
    return agent.steps.load(place.files[path])


async def read_file(agent: AgentLoop, key: str, given: ReadFile) -> str:
    data = _load(agent, given.path)
    if b"\0" in data[:8000]:
        return f"{given.path} is a binary file of {count(len(data), 'byte')}."
    text, end = data.decode(errors="replace"), given.offset + PAGE_CHARACTERS
    more = f"\n[{len(text) - end:,} more characters: read on with offset {end}]"
    return text[given.offset : end] + (more if len(text) > end else "")


async def write_file(agent: AgentLoop, key: str, given: WriteFile) -> str:
    path = await agent.write(given.path, given.content.encode())
    return f"Wrote {path}."


async def replace_text(agent: AgentLoop, key: str, given: ReplaceText) -> str | Finish:
    if agent.check_writable(given.path) not in agent.workspace.files:
        raise AssayError(f"There is no file {given.path}. To make it, use write_file.")
    try:
        text = _load(agent, given.path).decode()
    except UnicodeDecodeError:
        raise AssayError(f"{given.path} is not UTF-8 text.") from None
    newline = "\r\n" if "\r\n" in text else "\n"
    old, new = (re.sub(r"\r?\n", newline, each) for each in (given.old, given.new))
    if not old:
        before = text.removesuffix(newline) + newline if text else ""
        text = before + new.removesuffix(newline) + newline
    elif old not in text:
        raise AssayError(
            f"{given.path} does not have that passage. Copy `old` from the file exactly, or give "
            f'"" to add to its end.{_nearest_line(text, old)}'
        )
    elif text.find(old) != text.rfind(old):
        raise AssayError(f"{given.path} has that passage more than once. Give a longer one.")
    else:
        text = text.replace(old, new)
    # Through the agent's own write_file, which may keep a record of where files came from.
    return await agent.tool("write_file").run(agent, key, WriteFile(path=given.path, content=text))


def _nearest_line(text: str, old: str) -> str:
    """Told only that it is wrong, a model sends the same passage again."""
    near = get_close_matches(old.strip().partition("\n")[0], text.splitlines(), 1)
    return f" Its nearest line is:\n{shorten(near[0], 500)}" if near else ""


async def view_image(agent: AgentLoop, key: str, given: ViewImage) -> str:
    data = _load(agent, given.path)
    if not media_type(data) or len(data) > MOST_IMAGE_BYTES:
        raise AssayError(f"{given.path} is not a PNG, JPEG, GIF or WebP image of up to 3 MB.")
    agent.show(data)
    return f"{given.path} follows."


async def list_files(agent: AgentLoop, key: str, given: ListFiles) -> str:
    place, folder = _locate(agent, given.path)
    paths = [path for path in sorted(place.files) if is_under(path, [folder])]
    if not paths and folder and folder not in place.folders:
        raise AssayError(f"There is no folder {given.path}.")
    if len(paths) > LISTED_FILES:
        depth = len(folder.split("/")) + 1 if folder else 1
        parts = (path.split("/") for path in paths)
        paths = sorted(
            {"/".join(each[:depth]) + ("/" if len(each) > depth else "") for each in parts}
        )
    top = f"{INPUTS}/" if place is agent.inputs else ""
    return first_few([top + path for path in paths], LISTED_FILES, "\n") or "There are no files."


def python_argv(argv: list[str]) -> list[str]:
    """The whole command for run_python's arguments. Models often name the interpreter too."""
    return ["python", *(argv[1:] if argv[0] in ("python", "python3") else argv)]


async def run_python(agent: AgentLoop, key: str, given: RunPython) -> str:
    return describe_result(await agent.execute(key, python_argv(given.argv)))


async def finish(agent: AgentLoop, key: str, given: FinishWith) -> Finish:
    return Finish(given.answer)


def describe_result(result: CommandResult) -> str:
    """An execution, as a model is told of it."""
    if result.unknown:
        return (
            "The outcome is unknown: the worker stopped while this ran. Nothing that it wrote "
            "was kept. Run it again if you need it."
        )
    parts = {
        "Exit code: ": str(result.exit_code),
        "Limits hit: ": ", ".join(result.limits_hit),
        "Files written: ": first_few(sorted(result.written), 30),
        "Files deleted: ": first_few(result.deleted, 30),
        "Not kept (links, special files, or outside what you may write): ": first_few(
            result.ignored
        ),
        "stdout:\n": result.stdout,
        "stderr:\n": result.stderr,
    }
    return "\n".join(label + text for label, text in parts.items() if text)


COMMON_TOOLS: tuple[Tool[Any], ...] = (
    Tool("read_file", "Read a text file of the workspace.", ReadFile, read_file),
    Tool("write_file", "Write a whole text file, making its folders.", WriteFile, write_file),
    Tool("list_files", "List the files under a folder of the workspace.", ListFiles, list_files),
    Tool("run_python", "Run Python in the workspace. There is no network.", RunPython, run_python),
    Tool("finish", "End your work, with your answer or a short account.", FinishWith, finish),
)
REPLACE_TEXT = Tool(
    "replace_text", "Replace one passage of a text file.", ReplaceText, replace_text
)
VIEW_IMAGE = Tool("view_image", "Look at an image file, such as a plot.", ViewImage, view_image)
