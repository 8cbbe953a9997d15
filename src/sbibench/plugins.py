"""Finds tasks, methods and metrics by file name, and loads one only when it is needed."""

import ast
import difflib
import importlib
import inspect
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from sbibench.errors import InputError
from sbibench.folders import PLUGIN_FOLDERS, plugin_folders
from sbibench.source import parse

if TYPE_CHECKING:
    from sbibench.task import Task

REQUIRED_ARGUMENTS = {"method": "amortized", "metric": "ideal"}
EXTERNAL_ARGUMENTS = ["amortized", "density", "settings"]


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
    def settings(self) -> dict[str, type | None]:
        return {name: type(value) for name, value in self.defaults().items()}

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


def available(kind: str) -> dict[str, Plugin]:
    """By name. A user's file replaces a shipped one; files that start with `_` are helpers."""
    paths = {
        path.stem: path
        for folder in reversed(plugin_folders(PLUGIN_FOLDERS[kind]))
        for suffix in (["py", "smk"] if kind == "method" else ["py"])
        for path in folder.glob(f"[!_.]*.{suffix}")
        if path.name != "rules.smk"
    }
    for name in paths.keys() - filter(str.isidentifier, paths):
        raise InputError(f"Rename {paths[name]}: a name takes only letters, digits and `_`.")
    return {
        name: (ExternalMethod if path.suffix == ".smk" else Plugin)(kind, name, path)
        for name, path in sorted(paths.items())
    }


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
