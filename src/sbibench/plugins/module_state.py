"""The variables of a plug-in's own modules. What a fit leaves there, a saved fit would lack."""

import sys
from inspect import isclass, ismodule, isroutine

from sbibench.arrays import array_digest
from sbibench.io.digests import digest
from sbibench.io.state import Writer
from sbibench.plugins import Plugin
from sbibench.plugins.versions import closure


def module_state(plugin: Plugin) -> dict[str, object]:
    """By name, a value that changes with the variable's."""
    plugin.imported()
    modules = closure(plugin.module, with_library=False).keys() & sys.modules.keys()
    return {
        name: _content(value)
        for module in modules
        for name, value in vars(sys.modules[module]).items()
        if not (name.startswith("__") or ismodule(value) or isroutine(value) or isclass(value))
    }


def _content(value: object) -> object:
    writer = Writer(lambda module: True, {})
    try:
        root = writer.add(value)
    except (TypeError, ValueError, RuntimeError):  # another library's, and opaque
        return id(value)
    return digest([root, writer.nodes, *map(array_digest, writer.arrays.values())])
