"""The variables of a method's own modules, which a saved fit relies on and does not hold."""

from collections.abc import Iterator
from inspect import getmodule, isclass, isfunction, ismodule
from pathlib import Path
from types import ModuleType

import torch

from sbibench.arrays import array_digest
from sbibench.io.digests import digest
from sbibench.io.state import Writer
from sbibench.plugins import Plugin
from sbibench.plugins.reads import is_installed
from sbibench.plugins.versions import closure, code_digest


def module_state(plugin: Plugin) -> dict[str, object]:
    """By name, a value that changes with the variable's, for as long as this process lives."""
    state = {name: _content(value, True) or id(value) for name, value in _variables(plugin)}
    return state | {"torch's default dtype": torch.get_default_dtype()}


def constants(plugin: Plugin) -> str:
    """A digest of the modules' code and plain values, wherever they were found or read."""
    code = {each.__name__: code_digest(Path(str(each.__file__))) for each in _modules(plugin)}
    return digest([code, {name: _content(value, False) for name, value in _variables(plugin)}])


def _modules(plugin: Plugin) -> list[ModuleType]:
    """Those that it imports at the top, which are loaded whatever it has done so far."""
    found, own = [plugin.imported()], closure(plugin.module, with_library=False)
    for module in found:
        for other in map(getmodule, list(vars(module).values())):
            file = getattr(other, "__file__", None) or ""
            is_own = other and (other.__name__ in own or not is_installed(file))
            if other and is_own and other not in found and file.endswith(".py"):
                found.append(other)
    return found


def _variables(plugin: Plugin) -> Iterator[tuple[str, object]]:
    """With the attributes of the modules' own classes and functions."""
    for module in _modules(plugin):
        owners = [
            value
            for value in vars(module).values()
            if (isclass(value) or isfunction(value)) and value.__module__ == module.__name__
        ]
        for owner in [module, *owners]:
            for name, value in list(vars(owner).items()):
                is_code = ismodule(value) or isclass(value) or isfunction(value)
                if not (is_code or name.startswith("__")):
                    yield f"{owner.__name__}.{name}", value


def _content(value: object, with_objects: bool) -> str | None:
    writer = Writer(lambda module: with_objects, {})
    try:
        root = writer.add(value)
    except (TypeError, ValueError, RuntimeError):
        return None
    if not with_objects and any(
        node[0] in ("generator", "set", "frozenset") for node in writer.nodes
    ):
        return None  # these differ between processes
    # Rounded, since another processor may compute the last digits differently.
    arrays = (
        each if with_objects or each.dtype.kind != "f" else each.astype("f4")
        for each in writer.arrays.values()
    )
    return digest([root, writer.nodes, *map(array_digest, arrays)])
