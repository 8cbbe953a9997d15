"""Guards the functions that a method hands out: its densities, and those of a `JointModel`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sbibench.arrays import Array, Rng, stream
from sbibench.boundary import call_isolated, one_per_row
from sbibench.devices import seeded_globals
from sbibench.errors import InferenceError, describe
from sbibench.method import JointModel, LogDensity, Posterior

NUM_LANDMARKS = 8


class DensityError(InferenceError):
    """A density that cannot be used. The draws beside it may be sound."""


class Densities:
    """Keeps the densities of one answer right, while the method goes on to other data sets.

    A density may read state that the next `infer` overwrites. Its values at a few draws are noted
    before that happens, and once they have changed, the method answers this data set again.
    """

    def __init__(self, posterior: Posterior, draws: Array, repeat: Callable[[], Posterior]) -> None:
        self._posterior, self._repeat = posterior, repeat
        self._landmarks = draws[:NUM_LANDMARKS].copy()
        self._noted: Array | None = None
        self._is_latest = True

    def guarded(self, name: str) -> LogDensity | None:
        """`name` is a field of `Posterior`."""
        if getattr(self._posterior, name) is None:
            return None

        def log_density(theta: Array) -> Array:
            values = self.evaluate(name, theta := np.asarray(theta, dtype=float))
            if len(broken := theta[~(values < np.inf)]):
                raise DensityError(
                    f"The method's `{name}` is NaN or +∞ at {len(broken):,} of {len(theta):,} "
                    f"points, such as θ = {np.array2string(broken[0], threshold=10)}."
                )
            return values

        return log_density

    def evaluate(self, name: str, theta: Array) -> Array:
        if not self._is_latest and self._has_changed():
            self._posterior = self._repeat()
        return self._call(name, theta)

    def retire(self) -> None:
        """To be called before the method is asked again."""
        self._is_latest = False
        with suppress(Exception):  # a broken density is reported to whoever calls it
            self._noted = self._at_landmarks()

    def _has_changed(self) -> bool:
        return self._noted is None or not np.array_equal(
            self._noted, self._at_landmarks(), equal_nan=True
        )

    def _at_landmarks(self) -> Array:
        return np.array([self._call(name, self._landmarks) for name in self._names()])

    def _names(self) -> Iterator[str]:
        return (name for name in ("log_prob", "log_likelihood") if getattr(self._posterior, name))

    def _call(self, name: str, theta: Array) -> Array:
        try:
            with seeded_globals(stream("density")):  # so that it does not vary between runs
                values = call_isolated(getattr(self._posterior, name), theta)
        except ValueError as error:  # as torch raises outside a distribution's support
            raise DensityError(f"The method's `{name}` failed: {describe(error)}") from error
        return one_per_row(values, len(theta), f"The method's `{name}`", DensityError)


def guarded_joint(model: JointModel, dim_x: int) -> JointModel:
    def rows_of(name: str, given: Array, *args: Any) -> Array:
        values = np.asarray(call_isolated(getattr(model, name), given, *args), dtype=float)
        if values.shape[:1] != (len(given),):
            raise InferenceError(
                f"The method's `{name}` returned the shape {values.shape} for {len(given)} rows."
            )
        return values.reshape(len(given), -1)

    def simulate(theta: Array, rng: Rng) -> Array:
        if (x := rows_of("simulate", theta, rng)).shape[1] != dim_x:
            raise InferenceError(
                f"The method's `simulate` returned the shape {x.shape}, not {(len(x), dim_x)}."
            )
        return x

    return replace(
        model,
        simulate=simulate,
        pointwise_log_likelihood=lambda theta, x: rows_of("pointwise_log_likelihood", theta, x),
        summarise=lambda x: rows_of("summarise", x),
    )
