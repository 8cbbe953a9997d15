"""Finds tasks, methods and metrics by file name, and loads one only when it is needed."""

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

from sbibench.errors import InputError, choose
from sbibench.folders import PLUGIN_FOLDERS, plugin_folders, project_folder
from sbibench.plugins.settings import typed
from sbibench.plugins.versions import Version, parse, version

if TYPE_CHECKING:
    from sbibench.task import Task

REQUIRED_ARGUMENTS = {"method": "amortized", "metric": "ideal"}
EXTERNAL_ARGUMENTS = ["amortized", "density", "settings"]
_RUNS_ON = {"task": [], "method": ["sbibench.harness"], "metric": ["sbibench.reference"]}


@dataclass(frozen=True)
class Plugin:
    kind: str  # "task", "method" or "metric"
    name: str
    path: Path
    external: ClassVar[bool] = False

    @property
    def module(self) -> str:
        return f"sbibench.{PLUGIN_FOLDERS[self.kind]}.{self.name}"

    @property
    def version(self) -> Version:
        """With the library code that its results pass through."""
        contract = ["sbibench.plugins.external"] if self.external else []
        return version(self.module, *_RUNS_ON[self.kind], *contract)

    def imported(self) -> ModuleType:
        # Last, so that a user's module can hide no other.
        if (project := str(project_folder())) not in sys.path:
            sys.path.append(project)
        return importlib.import_module(self.module)

    @property
    def summary(self) -> str:
        return (ast.get_docstring(parse(self.path)) or "").partition("\n")[0]

    @property
    def declared(self) -> dict[str, Any]:
        """The arguments of a method's or a metric's decorator."""
        keywords, required = self._declaration().keywords, REQUIRED_ARGUMENTS[self.kind]
        with suppress(ValueError):
            declared = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            if required in declared:
                return declared
        raise InputError(f"{self.path}: `@{self.kind}(…)` needs `{required}=` and literal values.")

    @property
    def settings(self) -> dict[str, inspect.Parameter]:
        """A method's are read from its source, which spares its imports."""
        if self.kind == "task":
            return _constructor_parameters(self.task_class())
        arguments, settings = self._marked()[0].args, {}
        for argument, node in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
            name, default = argument.arg, inspect.Parameter.empty
            annotation = ast.unparse(argument.annotation) if argument.annotation else default
            try:
                default = ast.literal_eval(node) if node else default
            except ValueError:
                default = default if argument.annotation else self.defaults()[name]
            settings[name] = _setting(name, default=default, annotation=annotation)
        return settings

    def typed(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """These settings, under their declared names and with their declared types."""
        known = self.settings
        if self.kind == "method":
            known = {"device": _setting("device", annotation=str)} | known
        named = by_choice(f"setting of {self.name}", given, known)
        return {name: typed(self.name, known[name], value) for name, value in named.items()}

    def task_class(self) -> "type[Task]":
        from sbibench.task import Task  # here, since it imports torch

        classes = [
            value
            for value in vars(self.imported()).values()
            if inspect.isclass(value) and issubclass(value, Task)
            if value.__module__ == self.module
        ]
        if len(classes) != 1:
            raise InputError(f"{self.path} must define one subclass of `Task`.")
        return classes[0]

    @property
    def input_names(self) -> list[str]:
        arguments = self._marked()[0].args
        return [argument.arg for argument in arguments.args + arguments.kwonlyargs]

    def load(self) -> Callable[..., Any]:
        """A method's or a metric's function."""
        return getattr(self.imported(), self._marked()[0].name)

    def defaults(self) -> dict[str, Any]:
        parameters = inspect.signature(self.load()).parameters.values()
        return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}

    def _declaration(self) -> ast.Call:
        return self._marked()[1]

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


class ExternalMethod(Plugin):
    """A Snakemake rule in `methods/NAME.smk`, which a call of `external_method` declares."""

    external = True

    @property
    def summary(self) -> str:
        match = re.match(r'\s*"""(.*?)("""|$)', self.path.read_text("utf-8-sig"), re.MULTILINE)
        return match[1] if match else ""

    @property
    def settings(self) -> dict[str, inspect.Parameter]:
        return {name: _setting(name, default=value) for name, value in self.defaults().items()}

    def defaults(self) -> dict[str, Any]:
        return self.declared.get("settings", {})

    def load(self) -> Callable[..., Any]:
        raise InputError(f"{self.name} is a Snakemake rule, so only `sbibench run` can fit it.")

    def _declaration(self) -> ast.Call:
        text = self.path.read_text("utf-8-sig")
        if start := re.search(r"^\w+ *= *(?=external_method\()", text, re.MULTILINE):
            for end in re.finditer(r"\)", text):
                with suppress(SyntaxError):
                    call = ast.parse(text[start.end() : end.end()], mode="eval").body
                    assert isinstance(call, ast.Call)
                    for keyword in call.keywords:
                        choose(f"argument in {self.path}:", keyword.arg, EXTERNAL_ARGUMENTS)
                    return call
        raise InputError(
            f"{self.path} needs a line such as `fit = external_method(amortized=True)`."
        )


def _setting(name: str, **declared: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, **declared)


def _constructor_parameters(task: type) -> dict[str, inspect.Parameter]:
    """With those of the parents that a `**settings` reaches."""
    found: dict[str, inspect.Parameter] = {}
    for constructor in filter(None, (vars(base).get("__init__") for base in task.__mro__)):
        _, *own = inspect.signature(constructor).parameters.values()
        found = {p.name: p for p in own if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)} | found
        if not any(p.kind is p.VAR_KEYWORD for p in own):
            break
    return found


def available(kind: str) -> dict[str, Plugin]:
    """By name. A user's file replaces a shipped one; files that start with `_` are helpers."""
    paths = {
        path.stem: path
        for folder in reversed(plugin_folders(PLUGIN_FOLDERS[kind]))
        for suffix in (["py", "smk"] if kind == "method" else ["py"])
        for path in folder.glob(f"[!_.]*.{suffix}")
        if path.name != "rules.smk"
    }
    if misnamed := [path for name, path in paths.items() if not name.isidentifier()]:
        raise InputError(f"Rename {misnamed[0]}: a name takes only letters, digits and `_`.")
    return {
        name: (ExternalMethod if path.suffix == ".smk" else Plugin)(kind, name, path)
        for name, path in sorted(paths.items())
    }


def by_choice(what: str, given: Mapping[str, Any], choices: Iterable[str]) -> dict[str, Any]:
    """With each key as the choice that it means."""
    choices = list(choices)
    keys: dict[str, str] = {}
    for key in given:
        if (name := choose(what, key, choices)) in keys:
            raise InputError(f"The {what} {name!r} is given twice: as {keys[name]!r} and {key!r}.")
        keys[name] = key
    return {name: given[key] for name, key in keys.items()}


def find(kind: str, name: str) -> Plugin:
    plugins = available(kind)
    return plugins[choose(kind, name, plugins)]


def load_task(name: str, **settings: Any) -> "Task":
    plugin = find("task", name)
    task_class, settings = plugin.task_class(), plugin.typed(settings)
    try:
        return task_class(**settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot make the task {name} with {settings}: {error}") from error
