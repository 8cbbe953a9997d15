"""The description of a simulator's output, from which methods choose their networks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import InputError

_AXES = {"set": "points, features", "series": "steps, channels", "image": "height, width"}
_ALLOWED: dict[str, tuple[Callable[[Array], Array], str]] = {
    "real": (np.isfinite, "a finite number"),
    "positive": (lambda x: x > 0, "a finite, positive number"),
    "counts": (lambda x: (x >= 0) & (x == x.round()), "a count (0, 1, 2, …)"),
    "binary": (lambda x: (x == 0) | (x == 1), "0 or 1"),
}


@dataclass(frozen=True)
class Data:
    """What methods may know of a simulator's output. A data set is always stored as a flat row."""

    shape: tuple[int, ...]
    values: Literal["real", "positive", "counts", "binary"] = "real"
    structure: Literal["vector", "set", "series", "image"] = "vector"
    # A set's points are independent given θ. An observation may have as few as this.
    min_points: int | None = None

    def __post_init__(self) -> None:
        if self.structure not in ("vector", *_AXES):
            raise InputError(f"A structure is vector, {', '.join(_AXES)}; not {self.structure!r}.")
        if self.structure in _AXES and len(self.shape) != 2:
            raise InputError(f"The shape must be ({_AXES[self.structure]}), not {self.shape}.")
        if self.min_points is not None and not (
            self.structure == "set" and 1 <= self.min_points <= self.num_points
        ):
            raise InputError("`min_points` needs a set, and lies between 1 and its size.")

    @property
    def dim(self) -> int:
        return math.prod(self.shape)

    @property
    def point_dim(self) -> int:
        """The values in each point, step or pixel, which share a scaling. A vector is one point."""
        return {"vector": self.dim, "image": 1}.get(self.structure, self.shape[-1])

    @property
    def num_points(self) -> int:
        return self.dim // self.point_dim

    @property
    def sizes(self) -> range:
        """The numbers of values that an observation may have."""
        fewest = self.min_points or self.num_points
        return range(fewest * self.point_dim, self.dim + 1, self.point_dim)

    @property
    def sizes_in_words(self) -> str:
        if len(self.sizes) == 1:
            return str(self.dim)
        return f"{self.min_points} to {self.num_points} points of {self.point_dim}"

    def holds(self, shape: tuple[int, ...]) -> bool:
        """Whether an array of this shape, less its axes of length 1, is laid out as a data set."""
        if len(shape) == 2 and len(self.sizes) > 1 and shape[1] == self.point_dim:
            shape = (math.prod(shape),)
        return shape == self.shape or (len(shape) <= 1 and math.prod(shape) in self.sizes)

    @property
    def discrete(self) -> bool:
        return self.values in ("counts", "binary")

    @classmethod
    def inferred(cls, x: Array) -> "Data":
        """From simulations (n, ...). Whole numbers are counts, since they have no density."""
        values = x[np.isfinite(x)]  # the last test is there since every huge double is whole
        counts = values.any() and _ALLOWED["counts"][0](values).all() and values.max() < 1e12
        return cls(x.shape[1:] or (1,), "counts" if counts else "real")

    def check_simulations(self, x: Array) -> None:
        """Refuses finite values that do not fit this description."""
        allowed, meaning = _ALLOWED[self.values]
        for value in x[np.isfinite(x) & ~allowed(x)][:1]:
            raise InputError(
                f"A simulation holds {value:g}, but by the task's `data` it must be {meaning}."
            )

    def check(self, x_o: Array) -> None:
        """Refuses a data set that does not fit this description."""
        if x_o.ndim != 1 or len(x_o) not in self.sizes:
            raise InputError(
                f"The observation has {x_o.size} values; the task needs {self.sizes_in_words}."
            )
        allowed, meaning = _ALLOWED[self.values]
        for position in np.flatnonzero(~(np.isfinite(x_o) & allowed(x_o)))[:1]:
            raise InputError(
                f"Value {position + 1} of the observation is {x_o[position]:g}, "
                f"but it must be {meaning}."
            )
