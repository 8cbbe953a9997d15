"""Tells whether a task is the one that a fit was trained on.

A class's name proves nothing, and its code may be rewritten to no effect. So a task is known by
what it simulates from a fixed random stream.
"""

import inspect
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from sbibench.arrays import Array, stream
from sbibench.devices import processor_name, seeded_globals
from sbibench.errors import InputError
from sbibench.io.storage import Record
from sbibench.method import Simulations
from sbibench.plugins.versions import code_digest
from sbibench.task import Task

SAMPLE, SAMPLE_SIZE = "task sample", 8
MAX_REPEAT_SECONDS = 1


def of(task: Task) -> Record:
    facts: dict[str, object] = {
        "description": description(task),
        "code": _code(task),
        "machine": _machine(),
    }
    facts["numbers"] = _numbers(task)
    return Record({f"{SAMPLE}/pairs": rows(_sample(task))}, {"task": facts})


def within(record: Record) -> Record:
    arrays = {f"{SAMPLE}/pairs": record.part(SAMPLE)["pairs"]}
    return Record(arrays, {"task": record.facts["task"]})


def require(
    record: Record,
    task: Task,
    path: Path,
    simulations: Simulations | None,
    simulate: Callable[[], Simulations | None],
) -> None:
    """`simulate` repeats the fit's own `simulations`, which show rare differences too."""
    if "task" not in record.facts:  # a control has learned nothing
        return
    then = record.facts["task"]
    same = simulates(partial(_sample, task), record.part(SAMPLE)["pairs"])
    if same and simulations and simulations.seconds < MAX_REPEAT_SECONDS:
        same = simulates(simulate, rows(simulations)) is not False
    elif same:
        same = all(then["numbers"].get(name, now) == now for name, now in _numbers(task).items())
    if not same and (same is None or then["machine"] != _machine()):
        same = (then["description"], then["code"]) == (description(task), _code(task))
    if not same:
        raise refusal(path, then["description"], task)


def simulates(simulate: Callable[[], Simulations | None], pairs: Array) -> bool | None:
    """Whether it gives these pairs. None if the task ignores its random stream."""
    if _agree(own := rows(simulate()), pairs):
        return True
    return False if _agree(own, rows(simulate())) else None


def rows(simulations: Simulations | None) -> Array:
    return np.hstack([simulations.theta, simulations.x]) if simulations else np.empty(0)


def refusal(path: Path, then: str, task: Task) -> InputError:
    now = description(task)
    other = "this one, whose simulations differ" if then == now else now
    return InputError(f"{path} was fitted to another task: {then}, not {other}.")


def description(task: Task) -> str:
    """Its class, its data's shape, and the numbers that it holds, such as its settings."""
    sizes = f"from {task.prior.dim} to {task.data.dim} values"
    return f"{type(task).__name__}, {sizes}, with {_numbers(task)}"


def _numbers(task: Task) -> dict[str, float]:
    return {key: float(v) for key, v in sorted(vars(task).items()) if isinstance(v, int | float)}


def _sample(task: Task) -> Simulations:
    with seeded_globals(stream(SAMPLE, "globals")):
        return Simulations.from_prior(task, SAMPLE_SIZE, stream(SAMPLE))


def _agree(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(first, second, 1e-4, 0, equal_nan=True)


def _code(task: Task) -> str | None:
    """None for a class from a notebook."""
    file = getattr(inspect.getmodule(type(task)), "__file__", None)
    return code_digest(Path(file)) if file and file.endswith(".py") else None


def _machine() -> list[str]:
    """What can change a simulator's random numbers or its rounding."""
    return [processor_name(), *map(version, ("numpy", "scipy", "torch"))]
