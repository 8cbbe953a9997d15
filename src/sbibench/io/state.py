"""What a method has learned, as arrays and JSON.

Code is stored by its name alone, and only from modules that the caller allows. So reading a file
runs nothing that the file itself holds, unlike unpickling.
"""

import importlib
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial, reduce
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch

from sbibench.arrays import Array
from sbibench.errors import InputError

Node = list[Any]  # its kind, then its content. A part is a plain value, or [its node's number]
_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, OrderedDict)}
_SPANS: dict[str, Any] = {kind.__name__: kind for kind in (slice, range)}


class Writer:
    """The `given` objects are not stored, since the reader has its own."""

    def __init__(self, is_allowed: Callable[[str], bool], given: Mapping[str, Any]) -> None:
        self.is_allowed, self.given = is_allowed, given
        self.nodes: list[Node] = []
        self.arrays: dict[str, Array] = {}
        self._seen: dict[int, tuple[int, Any]] = {}  # the value stays, so that its id is not reused

    def add(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = (number := len(self.nodes)), value
            self.nodes.append([])
            self.nodes[number] = self._node(value, str(number))
        return [self._seen[id(value)][0]]

    def _node(self, value: Any, number: str) -> Node:
        kind, add = type(value), self.add
        for name, given in self.given.items():
            if value is given:
                return ["given", name]
        if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            self.arrays[number] = np.asarray(value)
            return ["array" if isinstance(value, np.ndarray) else "scalar"]
        if kind in (torch.Tensor, torch.nn.Parameter):
            self.arrays[number] = value.numpy(force=True)
            is_parameter = isinstance(value, torch.nn.Parameter)
            return ["tensor", is_parameter, is_parameter and value.requires_grad]
        if kind in _CONTAINERS.values():
            return [kind.__name__, *map(add, value)]
        if kind in _MAPPINGS.values():
            return [kind.__name__, *([add(key), add(part)] for key, part in value.items())]
        if kind in _SPANS.values():
            return [kind.__name__, *map(add, (value.start, value.stop, value.step))]
        if kind is np.random.Generator and isinstance(value.bit_generator, np.random.PCG64):
            return ["generator", value.bit_generator.state]
        if kind is partial:
            return ["partial", *map(add, (value.func, value.args, value.keywords))]
        if kind is MethodType:
            return ["method", add(value.__func__), add(value.__self__)]
        if kind is CellType:
            return ["cell", *([] if value == CellType() else [add(value.cell_contents)])]
        if kind is FunctionType and _is_without_gradients(value):
            return ["no_grad", add(value.__wrapped__)]
        named = value if kind is FunctionType or isinstance(value, type) else kind
        place = named.__module__, named.__qualname__
        is_inner = "<" in place[1]
        is_own = kind is FunctionType and not hasattr(value, "__wrapped__")
        if not self.is_allowed(place[0]) or (is_inner and not is_own):
            raise InputError(f"A saved fit cannot hold {'.'.join(place)}.")
        if named is kind:
            content = list(value) if isinstance(value, tuple) else value.__getstate__()
            return ["object", add(kind), add(content)]
        if not is_inner:
            return ["named", *place]
        cells = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
        parts = map(add, (value.__defaults__, value.__kwdefaults__))
        rank = _inner_functions(*place).index(value.__code__)
        return ["closure", *place, rank, {name: add(cell) for name, cell in cells.items()}, *parts]


class Reader:
    def __init__(
        self,
        nodes: list[Node],
        arrays: Mapping[str, Array],
        is_allowed: Callable[[str], bool],
        given: Mapping[str, Any],
    ) -> None:
        self.nodes, self.arrays, self.is_allowed, self.given = nodes, arrays, is_allowed, given
        self._made: dict[int, Any] = {}

    def get(self, part: Any) -> Any:
        if not isinstance(part, list):
            return part
        if (number := part[0]) not in self._made:
            self._made[number] = self._value(number)
        return self._made[number]

    def _value(self, number: int) -> Any:
        """What may contain itself is noted as made before it is filled."""
        get = self.get
        match self.nodes[number]:
            case ["given", name]:
                return self.given[name]
            case ["array"]:
                return np.asarray(self.arrays[str(number)])
            case ["scalar"]:
                return self.arrays[str(number)]
            case ["tensor", is_parameter, learns]:
                tensor = torch.tensor(self.arrays[str(number)])
                return torch.nn.Parameter(tensor, learns) if is_parameter else tensor
            case [kind, *parts] if kind in _CONTAINERS:
                return _CONTAINERS[kind](map(get, parts))
            case [kind, *pairs] if kind in _MAPPINGS:
                return _MAPPINGS[kind]((get(key), get(part)) for key, part in pairs)
            case [kind, *parts] if kind in _SPANS:
                return _SPANS[kind](*map(get, parts))
            case ["generator", state]:
                generator = np.random.default_rng()
                generator.bit_generator.state = state
                return generator
            case ["partial", function, arguments, keywords]:
                return partial(get(function), *get(arguments), **get(keywords))
            case ["no_grad", function]:
                return torch.no_grad()(get(function))
            case ["method", function, owner]:
                return MethodType(get(function), get(owner))
            case ["cell", *content]:
                cell = self._made[number] = CellType()
                if content:
                    cell.cell_contents = get(content[0])
                return cell
            case ["named", module, name]:
                value = reduce(getattr, name.split("."), self._module(module))
                if isinstance(value, type | FunctionType) and value.__module__ == module:
                    return value
            case ["closure", module, name, rank, cells, defaults, keyword_defaults]:
                names, code = vars(self._module(module)), _inner_functions(module, name)[rank]
                closure = tuple(get(cells[variable]) for variable in code.co_freevars)
                function = FunctionType(code, names, None, get(defaults), closure)
                function.__kwdefaults__ = get(keyword_defaults)
                return function
            case ["object", kind, content] if issubclass(kind := get(kind), tuple):
                return tuple.__new__(kind, get(content))
            case ["object", kind, content]:
                value = self._made[number] = object.__new__(get(kind))
                if hasattr(value, "__setstate__"):
                    value.__setstate__(get(content))
                else:  # with slots, the content is a pair of mappings
                    parts = get(content) if isinstance(get(content), tuple) else [get(content)]
                    for name, part in (item for each in parts for item in (each or {}).items()):
                        object.__setattr__(value, name, part)
                return value
        raise InputError(f"Its state holds what no method saves: {str(self.nodes[number])[:80]}.")

    def _module(self, name: str) -> Any:
        if not self.is_allowed(name):
            raise InputError(f"Its state names {name}, which is not the method's code.")
        return importlib.import_module(name)


def _is_without_gradients(function: Any) -> bool:
    """Whether it is an inner function under `@torch.no_grad()` or `@torch.inference_mode()`."""
    if not hasattr(function, "__wrapped__") or "<" not in function.__qualname__:
        return False
    owners = (getattr(cell.cell_contents, "__self__", None) for cell in function.__closure__ or ())
    return any(isinstance(owner, torch.no_grad | torch.inference_mode) for owner in owners)


@cache
def _inner_functions(module: str, qualified_name: str) -> list[CodeType]:
    """In the order of the source. Lambdas can share a name."""

    def within(code: CodeType) -> Iterator[CodeType]:
        for inner in (part for part in code.co_consts if isinstance(part, CodeType)):
            yield from (inner, *within(inner))

    whole = sys.modules[module].__spec__.loader.get_code(module)  # type: ignore[union-attr]
    return [code for code in within(whole) if code.co_qualname == qualified_name]
