"""What several kinds of job do with their spec."""

from pathlib import Path
from typing import TYPE_CHECKING

from sbibench.jobs import Spec
from sbibench.plugins import load_task
from sbibench.storage import Record, load

if TYPE_CHECKING:
    from sbibench.task import Task


def task_of(spec: Spec) -> "Task":
    return load_task(spec["task"]["name"], **spec["task"]["settings"])


def inputs_of(spec: Spec) -> dict[str, Record]:
    return {role: load(Path(path)) for role, path in spec["inputs"].items()}
