"""One module per kind of job. Each has `run(job, context)`, which returns the record to store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sbibench.io.storage import Record, Status, load_or_discard
from sbibench.plugins import load_task
from sbibench.runner.config import Choice
from sbibench.runner.jobs import Job

if TYPE_CHECKING:
    from sbibench.harness import Fitted
    from sbibench.task import Task


@dataclass
class Context:
    """What the jobs of one process share."""

    folder: Path
    command: Sequence[str] = ()  # of a method that is a rule
    jobs: Sequence[Job] = ()
    fits: dict[str, "Fitted"] = field(default_factory=dict)  # by output
    _tasks: dict[str, "Task"] = field(default_factory=dict)

    def task(self, choice: Choice) -> "Task":
        if choice.label not in self._tasks:
            self._tasks[choice.label] = load_task(choice.plugin.name, **choice.settings)
        return self._tasks[choice.label]

    def load(self, job: Job, facts_only: bool = False) -> Record:
        return load_or_discard(self.folder / job.output, facts_only)

    def inherited(self, job: Job) -> Record | None:
        """If an input was refused or does not apply, the same holds for the job."""
        for source in (self.load(each, facts_only=True) for each in job.inputs):
            if source.status != Status.OK:
                return Record.without_result(source.status, source.note)
        return None
