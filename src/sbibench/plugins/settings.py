"""Gives each setting of a task or a method the type that its signature declares."""

import math
import re
import typing
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from inspect import Parameter
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from sbibench.errors import InputError

TRUTH = dict.fromkeys(["true", "yes", "on"], True) | dict.fromkeys(["false", "no", "off"], False)


def typed(owner: str, parameter: Parameter, value: Any) -> Any:
    """The value as the parameter's annotation asks for it, or else as its default is."""
    wanted = _declared(parameter)
    if value is None and parameter.default is None:
        return None
    try:
        return _converted(value, wanted)
    except ValueError as error:
        takes = wanted.__name__ if isinstance(wanted, type) else wanted
        raise InputError(
            f"The setting {parameter.name} of {owner} takes {takes}, not {value!r}. {error}".strip()
        ) from error


def _number(text: str) -> int | float:
    with suppress(ValueError):
        return int(text)
    return float(text)


def whole_number(value: Any) -> int:
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", str(value).strip()):
        raise InputError(f"Write {value!r} without a point, which may mark thousands.")
    value = _real(value)
    if not (isinstance(value, Integral) or float(value).is_integer()):
        raise ValueError
    return int(value)


def truth(value: Any) -> bool:
    words = TRUTH | {"1": True, "0": False}
    if (word := str(value).strip().lower()) not in words:
        raise ValueError
    return words[word]


def _declared(parameter: Parameter) -> Any:
    if parameter.annotation is not Parameter.empty:
        holder = SimpleNamespace(__annotations__={"setting": parameter.annotation})
        with suppress(NameError):  # a name that only the plug-in knows
            return typing.get_type_hints(holder, vars(typing) | {"Path": Path})["setting"]
    if type(parameter.default) is int:
        return int | float  # people write `sd=1` too
    if isinstance(parameter.default, bool | float | str | Path | list | tuple):
        return type(parameter.default)
    return Any


def _converted(value: Any, wanted: Any) -> Any:
    """Raises a ValueError if the value cannot mean one of that type."""
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, str | int | float | list | tuple | dict | None):
        return value  # an object, which a program has made on purpose
    kind, arguments = get_origin(wanted) or wanted, get_args(wanted)
    if kind in (Union, UnionType):
        return _first_that_fits(value, arguments)
    if kind is Literal:
        value = _first_that_fits(value, tuple(map(type, arguments)))
        if value not in arguments:
            raise ValueError
        return value
    if kind in (list, tuple, Sequence, Iterable):
        if not isinstance(value, list | tuple):
            raise ValueError("Write a list in brackets, such as [1, 2].")
        each = arguments[0] if len(set(arguments) - {...}) == 1 else Any
        return type(value)(_converted(item, each) for item in value)
    if kind in (dict, Mapping) and isinstance(value, dict) and arguments:
        return {_converted(k, arguments[0]): _converted(v, arguments[1]) for k, v in value.items()}
    readers = {bool: truth, int: whole_number, float: _float, str: _text, Path: _text}
    return (readers | {NoneType: _none}).get(kind, _guessed)(value)


def _first_that_fits(value: Any, options: tuple[Any, ...]) -> Any:
    """Anything can be read as text, so that comes last. And 1 is a number before it is true."""
    order = {NoneType: 0, int: 1, float: 2, str: 4, Path: 4}
    if type(value) in options and not isinstance(value, str):
        return _converted(value, type(value))
    for option in sorted(options, key=lambda option: order.get(option, 3)):
        with suppress(ValueError):
            return _converted(value, option)
    raise ValueError


def _real(value: Any) -> Any:
    with suppress(ValueError):
        value = _number(value) if isinstance(value, str) else value
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise ValueError
    return value


def _float(value: Any) -> float:
    return float(_real(value))


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError
    return value


def _none(value: Any) -> None:
    if str(value).strip().lower() not in ("none", "null"):
        raise ValueError


def _guessed(value: Any) -> Any:
    """Without a type, text that spells a number, true, false or none is taken for that."""
    if isinstance(value, list | tuple):
        return type(value)(map(_guessed, value))
    if isinstance(value, dict):
        return {key: _guessed(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    for read in (_real, truth, _none):
        with suppress(ValueError):
            return read(value)
    return value
