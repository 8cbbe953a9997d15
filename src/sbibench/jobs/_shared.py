"""What several kinds of job do with their spec."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sbibench.errors import InputError
from sbibench.io.storage import Record, load, load_or_discard
from sbibench.jobs import Spec
from sbibench.plugins import load_task

if TYPE_CHECKING:
    from sbibench.task import Task


def task_of(spec: Spec, role: str = "task") -> "Task":
    return load_task(spec[role]["name"], **spec[role]["settings"])


def inputs_of(spec: Spec) -> dict[str, Record]:
    return {role: load_or_discard(Path(path)) for role, path in spec["inputs"].items()}


def family_of(output: str) -> list[Path]:
    """The stored results that differ from this one at most in the observations that they serve."""
    path = Path(output)
    return sorted(path.parent.glob(f"{path.name.rpartition('-')[0]}-*.npz"))


def earlier_results(spec: Spec) -> Iterator[Record]:
    for path in family_of(spec["output"]):
        with suppress(InputError):  # a damaged one is of no use, and no harm
            if "not_applicable" not in (record := load(path)).facts:
                yield record
