"""Finds tasks, methods and metrics by file name, and loads one only when it is needed."""

import ast
import difflib
import importlib
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sbibench.errors import InputError
from sbibench.folders import PLUGIN_FOLDERS, plugin_folders
from sbibench.source import parse

if TYPE_CHECKING:
    from sbibench.task import Task

REQUIRED_ARGUMENTS = {"method": "amortized", "metric": "ideal"}


@dataclass(frozen=True)
class Plugin:
    kind: str  # "task", "method" or "metric"
    name: str
    path: Path

    @property
    def module(self) -> str:
        return f"sbibench.{PLUGIN_FOLDERS[self.kind]}.{self.name}"

    @property
    def summary(self) -> str:
        return (ast.get_docstring(parse(self.path)) or "").partition("\n")[0]

    @property
    def declared(self) -> dict[str, Any]:
        """The arguments of a method's or a metric's decorator."""
        keywords, required = self._marked()[1].keywords, REQUIRED_ARGUMENTS[self.kind]
        with suppress(ValueError):
            declared = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            if required in declared:
                return declared
        raise InputError(f"{self.path}: `@{self.kind}(…)` needs `{required}=` and literal values.")

    @property
    def settings(self) -> dict[str, type | None]:
        """By name, the type of its default if that is a plain constant."""
        arguments = self._marked()[0].args
        return {
            argument.arg: type(default.value) if isinstance(default, ast.Constant) else None
            for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        }

    @property
    def input_names(self) -> list[str]:
        arguments = self._marked()[0].args
        return [argument.arg for argument in arguments.args + arguments.kwonlyargs]

    def load(self) -> Callable[..., Any]:
        """A method's or a metric's function."""
        return getattr(importlib.import_module(self.module), self._marked()[0].name)

    def _marked(self) -> tuple[ast.FunctionDef, ast.Call]:
        marked = [
            (node, call)
            for node in parse(self.path).body
            if isinstance(node, ast.FunctionDef)
            for call in node.decorator_list
            if isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] == self.kind
        ]
        if len(marked) != 1:
            raise InputError(f"{self.path} must have one function marked `@{self.kind}(…)`.")
        return marked[0]


def available(kind: str) -> dict[str, Plugin]:
    """By name. A user's file replaces a shipped one; files that start with `_` are helpers."""
    paths = {
        path.stem: path
        for folder in reversed(plugin_folders(PLUGIN_FOLDERS[kind]))
        for path in folder.glob("[!_.]*.py")
    }
    for name in paths.keys() - filter(str.isidentifier, paths):
        raise InputError(f"Rename {paths[name]}: a name takes only letters, digits and `_`.")
    return {name: Plugin(kind, name, paths[name]) for name in sorted(paths)}


def choose(what: str, name: object, choices: Iterable[str]) -> str:
    """The choice that `name` means, in any letter case, or an error that lists the choices."""
    spelled = {choice.lower(): choice for choice in choices}
    wanted = str(name).strip().lower().replace("-", "_")
    if wanted in spelled:
        return spelled[wanted]
    close = difflib.get_close_matches(wanted, spelled, n=1)
    hint = f" Did you mean {spelled[close[0]]!r}?" if close else ""
    listed = ", ".join(spelled.values()) or "none"
    raise InputError(f"Unknown {what} {name!r}.{hint} Valid choices: {listed}.")


def find(kind: str, name: str) -> Plugin:
    plugins = available(kind)
    return plugins[choose(kind, name, plugins)]


def load_task(name: str, **settings: Any) -> "Task":
    from sbibench.task import Task  # here, since it imports torch

    plugin = find("task", name)
    classes = [
        value
        for value in vars(importlib.import_module(plugin.module)).values()
        if inspect.isclass(value) and issubclass(value, Task) and value.__module__ == plugin.module
    ]
    if len(classes) != 1:
        raise InputError(f"{plugin.path} must define one subclass of `Task`.")
    known = inspect.signature(classes[0]).parameters
    settings = {choose(f"setting of {name}", key, known): value for key, value in settings.items()}
    try:
        return classes[0](**settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot make the task {name} with {settings}: {error}") from error
