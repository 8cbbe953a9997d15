"""The kinds of job. Each writes one file, and the module `steps.STEP` computes it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from sbibench.io import layout
from sbibench.runner.config import Choice

STEPS = "sbibench.runner.steps"


@dataclass(kw_only=True, eq=False, repr=False)
class Job:
    """A field that is not compared has no effect on the result, and so none on the file's name."""

    step: ClassVar[str]
    pattern: ClassVar[str]
    output: str = field(default="", compare=False)

    def __repr__(self) -> str:
        return self.output

    @property
    def num_fits(self) -> int:
        """How many times `timeout_seconds` it may take."""
        return 1

    @property
    def inputs(self) -> list["Job"]:
        return [value for value in vars(self).values() if isinstance(value, Job)]


@dataclass(kw_only=True, eq=False, repr=False)
class Published(Job):
    step, pattern = "published", layout.PUBLISHED
    wheel: str | None = field(compare=False)


@dataclass(kw_only=True, eq=False, repr=False)
class Observations(Job):
    step, pattern = "observations", layout.OBSERVATIONS
    task: Choice
    published: Published | None
    frozen: Path = field(compare=False)  # the file that may hold them
    content: str | None


@dataclass(kw_only=True, eq=False, repr=False)
class Reference(Job):
    step, pattern = "reference", layout.REFERENCE
    task: Choice
    observation: str
    source: Observations | list[float]  # the numbered ones, or the data of a user's file


@dataclass(kw_only=True, eq=False, repr=False)
class Simulations(Job):
    step, pattern = "simulations", layout.SIMULATIONS
    task: Choice
    budget: int
    seed: int

    @property
    def stream(self) -> list[str | int]:
        return ["simulations", self.task.label, self.budget, self.seed]


@dataclass(kw_only=True, eq=False, repr=False)
class Pairs(Job):
    step, pattern = "test_pairs", layout.PAIRS
    task: Choice
    seed: int
    size: int


@dataclass(kw_only=True, eq=False, repr=False)
class Truths(Job):
    step, pattern = "truths", layout.TRUTHS
    task: Choice
    seed: int
    quantity: str
    pairs: Pairs


@dataclass(kw_only=True, eq=False, repr=False)
class OfCell(Job):
    task: Choice
    method: Choice
    budget: int  # 0 for a control
    seed: int
    observation: str  # empty for an amortized fit

    @property
    def cell(self) -> tuple[str, str, int, int]:
        return self.task.label, self.method.label, self.budget, self.seed


@dataclass(kw_only=True, eq=False, repr=False)
class Fit(OfCell):
    step, pattern = "fit", layout.FIT
    simulations: Simulations | None
    data: Reference | Pairs | None  # what a sequential method is fitted to
    draws: list["Draws"] = field(default_factory=list, compare=False)

    @property
    def num_fits(self) -> int:
        return self.data.size if isinstance(self.data, Pairs) else 1

    @property
    def is_saved(self) -> bool:
        """If not, its draws must be made by the process that trains it."""
        return self.method.declared.get("saves", False) and not isinstance(self.data, Pairs)


@dataclass(kw_only=True, eq=False, repr=False)
class SequentialFit(Fit):
    pattern = layout.SEQUENTIAL_FIT


@dataclass(kw_only=True, eq=False, repr=False)
class Draws(OfCell):
    step, pattern = "draws", layout.DRAWS
    fit: Fit
    data: Reference | Pairs
    num_draws: int

    @property
    def num_fits(self) -> int:
        return self.fit.num_fits


@dataclass(kw_only=True, eq=False, repr=False)
class Score(OfCell):
    step, pattern = "score", layout.SCORE
    metric: Choice
    draws: Draws
    fit: Fit | None  # for a metric that calls the method
    rival_fit: Fit | None
    truths: tuple[Truths, ...]

    @property
    def inputs(self) -> list[Job]:
        return [*super().inputs, self.draws.data, *self.truths]
