"""A task whose simulations were made elsewhere."""

import inspect
from pathlib import Path

from scipy.stats import ks_2samp

from sbibench.arrays import Array, Rng, stream, succeeded
from sbibench.errors import InputError, NotApplicable
from sbibench.io.user_files import read_simulations
from sbibench.task import Data, Task

MAX_HELD_OUT = 2000


class StoredTask(Task):
    """Reads pairs from the prior from `NAME.npz` or `NAME.csv`, beside the subclass's `NAME.py`.

    A fifth of them, up to 2,000, is held out for observations and test pairs.
    """

    def __init__(self) -> None:
        module = Path(inspect.getfile(type(self)))
        paths = [
            path for suffix in (".npz", ".csv") if (path := module.with_suffix(suffix)).exists()
        ]
        if len(paths) != 1:
            raise InputError(
                f"{module} needs one table beside it: {module.stem}.npz or {module.stem}.csv."
            )
        self._path = paths[0]
        theta, x = read_simulations(self._path, self.parameter_names)
        self._check_prior(theta)
        if not isinstance(getattr(type(self), "data", None), Data):
            self.data = Data.inferred(x)
        if x.shape[1] != self.data.dim:
            raise InputError(
                f"{self._path} has {x.shape[1]} values of data per row, not {self.data.dim}."
            )
        self.data.check_simulations(x)
        rows = stream("table").permutation(len(theta))  # the file may be sorted
        split = min(len(rows) // 5, MAX_HELD_OUT)
        self._theta, self._x, self._training = theta, x, rows[split:]
        self._held_out = rows[:split][succeeded(x[rows[:split]])]

    def simulate(self, theta: Array, rng: Rng) -> Array:
        raise NotApplicable("the task has a table of simulations, and cannot make new ones")

    def simulate_from_prior(self, num_simulations: int, rng: Rng) -> tuple[Array, Array]:
        return self._take(self._training, num_simulations, rng, "training")

    def successful_pairs(self, size: int, rng: Rng) -> tuple[Array, Array]:
        return self._take(self._held_out, size, rng, "testing")

    def _take(self, rows: Array, size: int, rng: Rng, purpose: str) -> tuple[Array, Array]:
        if size > len(rows):
            raise InputError(
                f"{self._path.name} has {len(rows):,} rows for {purpose}, not {size:,}."
            )
        rows = rng.choice(rows, size, replace=False)
        return self._theta[rows], self._x[rows]

    def _check_prior(self, theta: Array) -> None:
        """Pairs from any other distribution would give every method a wrong posterior."""
        if theta.shape[1] != self.prior.dim:
            raise InputError(
                f"{self._path} has {theta.shape[1]} parameters, but the prior has {self.prior.dim}."
            )
        if num_outside := (~self.prior.contains(theta)).sum():
            raise InputError(f"In {self._path}, {num_outside:,} rows lie outside the prior.")
        p_values = ks_2samp(
            theta, self.prior.sample(20_000, stream("table")), method="asymp"
        ).pvalue
        if p_values.min() < 1e-6:
            raise InputError(
                f"In {self._path}, parameter {p_values.argmin() + 1} does not follow the prior. "
                "Failed simulations belong in the table too, with NaN as their data."
            )
