"""The benchmark for notebooks: `import sbibench.api as sb`. Equal seeds give equal results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sbibench.arrays import Array, stream
from sbibench.errors import InputError
from sbibench.harness import Fitted, fit_method
from sbibench.method import Posterior, Simulations
from sbibench.plugins import choose, find, load_task
from sbibench.reference import certified_reference
from sbibench.samples import checked_draws, equally_weighted
from sbibench.scoring import score_draws
from sbibench.task import Solution, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["fit", "load_task", "plot", "reference", "sample", "score", "simulate"]

Draws = Posterior | Solution | ArrayLike


def simulate(task: Task, size: float, seed: int = 0) -> tuple[Array, Array]:
    """θ (size, dim_theta) from the prior and its data (size, dim_x). No fit trains on these."""
    return task.simulate_from_prior(_count(size), stream("simulate", seed))


def reference(task: Task, x_o: ArrayLike, seed: int = 0) -> Solution:
    """10,000 certified `draws` of the true posterior, with its `log_evidence`."""
    solution = certified_reference(task, _observation(task, x_o), stream("reference", seed))[0]
    return Solution(solution.draws, np.nan, np.nan) if task.no_evidence else solution


def fit(
    method: str,
    task: Task,
    budget: float,
    x_o: ArrayLike | None = None,
    seed: int = 0,
    **settings: Any,
) -> Fitted:
    """Trains a method on `budget` simulations. A sequential one needs `x_o`."""
    plugin = find("method", method)
    known = ["device", *plugin.settings]
    settings = {choose(f"setting of {plugin.name}", key, known): settings[key] for key in settings}
    observation = None if x_o is None else _observation(task, x_o)
    simulations = Simulations.from_prior(task, _count(budget), stream("simulations", seed))
    rng = stream("fit", plugin.name, seed)
    return fit_method(plugin.name, task, simulations, rng, observation, **settings)


def sample(fitted: Fitted, x_o: ArrayLike, num_draws: float = 10_000, seed: int = 0) -> Posterior:
    """The method's `draws` (num_draws, dim_theta), and its `log_prob` if it has one."""
    observation = _observation(fitted.task, x_o)
    if not fitted.problem.serves(observation):
        raise InputError("This method was fitted to another observation, and holds only for that.")
    return fitted.posterior(observation, _count(num_draws), stream("draws", seed))


def score(
    draws: Draws, reference: Draws, metrics: str | Iterable[str] = ("c2st", "mmd")
) -> dict[str, float]:
    """By name, any of the metrics that need only two sets of draws."""
    names = metrics.split(",") if isinstance(metrics, str) else metrics
    chosen = [find("metric", name) for name in names]
    scores = score_draws(_draws(draws), _draws(reference), chosen)
    return {name: float(result.value) for name, result in scores.items()}


def plot(
    draws: Draws | Mapping[str, Draws], reference: Draws | None = None, names: Sequence[str] = ()
) -> "Figure":
    """A corner plot of one set of draws, or of several by their labels, over the reference."""
    from sbibench.report.corner import corner  # here, since matplotlib loads slowly

    labelled = draws if isinstance(draws, Mapping) else {"draws": draws}
    sets = {label: _draws(values) for label, values in labelled.items()}
    return corner(sets, None if reference is None else _draws(reference), names)


def _draws(given: Draws) -> Array:
    draws = checked_draws(
        given.draws if isinstance(given, Posterior | Solution) else given, "draws"
    )
    weights = given.weights if isinstance(given, Posterior) else None
    return equally_weighted(draws, weights, len(draws), stream("weights"))


def _observation(task: Task, x_o: ArrayLike) -> Array:
    values = np.asarray(x_o, dtype=float)
    if values.squeeze().ndim > 1 and values.squeeze().shape != task.data.shape:
        raise InputError(f"The observation has the shape {values.shape}, not {task.data.shape}.")
    task.check_observation(values.ravel())
    return values.ravel()


def _count(value: float) -> int:
    """Takes 1e4 too."""
    if not (value >= 1 and float(value).is_integer()):
        raise InputError(
            f"A number of simulations or draws must be whole and positive, not {value}."
        )
    return int(value)
