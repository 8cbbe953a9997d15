"""The benchmark for notebooks: `import sbibench.api as sb`. Equal seeds give equal results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sbibench.arrays import Array, stream
from sbibench.diagnostics import frequentist, predictive
from sbibench.diagnostics.out_of_simulation import MAX_DATA_SETS, OutOfSimulationTest
from sbibench.diagnostics.ranks import rank_test, with_truth
from sbibench.errors import InputError, NotApplicable
from sbibench.harness import Fitted, Recipe, evidence_of
from sbibench.harness.saved_fits import load_fit, save_fit
from sbibench.method import Posterior, drop_failed
from sbibench.metric import Score
from sbibench.plugins import find, load_task
from sbibench.plugins.scoring import score_draws
from sbibench.reference import certified_reference
from sbibench.reference.likelihood_mass import why_no_evidence
from sbibench.samples import checked_draws, equally_weighted
from sbibench.task import Data, Solution, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "calibration", "coverage", "elpd", "evidence", "fit", "likelihood_ratio", "load", "load_task",
    "loo", "out_of_simulation", "plot", "reference", "sample", "save", "score", "simulate",
    "surrogate",
]  # fmt: skip

Draws = Posterior | Solution | ArrayLike


class Evidence(NamedTuple):
    estimate: float
    low: float  # with `high`, the central 95% of ℓ over the draws; NaN for a sampler's estimate
    high: float
    estimator: str


def simulate(task: Task, size: float, seed: int = 0, severity: float = 0) -> tuple[Array, Array]:
    """θ (size, dim_theta) from the prior and its data (size, dim_x). No fit trains on these.

    With a `severity` up to 1, the data is misspecified in the way that the task offers.
    """
    if not 0 <= severity <= 1:
        raise InputError(f"A severity lies between 0 and 1, unlike {severity}.")
    # A task with a finite supply of parameters holds some of them out.
    holds_out = type(task).successful_pairs is not Task.successful_pairs
    source = task.successful_pairs if holds_out else task.simulate_from_prior
    theta, x = source(_count(size), rng := stream("simulate", seed))
    return theta, task.checked_misspecified(theta, severity, rng) if severity else x


def reference(task: Task, x_o: ArrayLike, seed: int = 0) -> Solution:
    """10,000 certified `draws` of the true posterior, with its `log_evidence`."""
    solution = certified_reference(task, _observation(task, x_o), stream("reference", seed))[0]
    return Solution(solution.draws, np.nan, np.nan) if why_no_evidence(task) else solution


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
    settings = plugin.typed(settings)
    observation = None if x_o is None else _observation(task, x_o).tolist()
    streams = ["fit", plugin.name, seed], ["simulations", seed]
    recipe = Recipe(plugin.name, settings, _count(budget), *streams, observation)
    return recipe.train(task, recipe.simulate(task))


def save(fitted: Fitted, path: str | Path) -> None:
    """Writes what the method has learned, and its simulations, to an `.npz` file."""
    save_fit(Path(path), fitted)


def load(path: str | Path, task: Task) -> Fitted:
    """A fit from `save`, or an amortized one of a run: the `file` of a row of `runs.csv`."""
    return load_fit(Path(path), task)


def sample(fitted: Fitted, x_o: ArrayLike, num_draws: float = 10_000, seed: int = 0) -> Posterior:
    """The method's `draws` (num_draws, dim_theta), and its `log_prob` if it has one."""
    return fitted.posterior(
        _observation(fitted.task, x_o), _count(num_draws), stream("draws", seed)
    )


def evidence(fitted: Fitted, x_o: ArrayLike, num_draws: float = 2000, seed: int = 0) -> Evidence:
    """The log marginal likelihood. A narrow spread shows only that q and l agree."""
    posterior = sample(fitted, x_o, num_draws, seed)
    found = evidence_of(fitted.task, _observation(fitted.task, x_o), posterior)
    if "log_evidence" not in found.values:
        raise NotApplicable(found.notes["log_evidence"])
    terms = found.values.get("evidence_terms", np.empty(0))
    terms = terms[np.isfinite(terms)]
    low, high = np.quantile(terms, [0.025, 0.975]).tolist() if len(terms) else (np.nan, np.nan)
    return Evidence(found.values["log_evidence"], low, high, found.notes["log_evidence"])


def surrogate(fitted: Fitted, theta: ArrayLike, seed: int = 0) -> Array:
    """Data (n, dim_x) from the likelihood network, for parameters (n, dim_theta)."""
    return fitted.joint.simulate(_parameters(fitted.task, theta), stream("surrogate", seed))


def elpd(
    fitted: Fitted, x_o: ArrayLike, x_new: ArrayLike, num_draws: float = 2000, seed: int = 0
) -> Array:
    """The log predictive density of new data given x_o, for each of its points."""
    pointwise, draws = (
        predictive.pointwise_likelihood(fitted)[0],
        sample(fitted, x_o, num_draws, seed).draws,
    )
    data = fitted.task.data  # any number of new points will do
    x = np.asarray(x_new, dtype=float)
    if data.min_points and x.size:
        data = replace(data, shape=(max(1, x.size // data.point_dim), data.point_dim), min_points=1)
    data.check(x := _flat(data, x))
    return predictive.elpd(pointwise, draws, x)


def loo(fitted: Fitted, x_o: ArrayLike, num_draws: float = 2000, seed: int = 0) -> Array:
    """The same for each point of a set, given all its other points."""
    observation = _observation(fitted.task, x_o)
    return predictive.loo(fitted, observation, _count(num_draws), stream("loo", seed))


def calibration(
    fitted: Fitted,
    joint: bool = False,
    num_pairs: float = 1000,
    num_draws: float = 100,
    seed: int = 0,
) -> Score:
    """SBC, or `joint` SBC on surrogate data: the `value`, `p_value`, `curves` and `band`."""
    theta, x = fitted.task.successful_pairs(_count(num_pairs), rng := stream("calibration", seed))
    x = fitted.joint.simulate(theta, rng) if joint else x
    draws = np.stack([fitted.posterior(row, _count(num_draws), rng).draws for row in x])
    return rank_test(with_truth(theta, draws), rng)


def out_of_simulation(fitted: Fitted, *data_sets: ArrayLike, seed: int = 0) -> Score:
    """Tests data sets together: the statistic's `value`, its `p_value` and `details["null"]`."""
    rows = [_observation(fitted.task, x_o) for x_o in data_sets]
    if not 1 <= len(rows) <= MAX_DATA_SETS or len({len(row) for row in rows}) > 1:
        raise InputError(f"The test takes 1 to {MAX_DATA_SETS} data sets of one size.")
    rng, x = stream("out of simulation", seed), np.array(rows)
    test = OutOfSimulationTest(fitted.task, fitted.joint.summarise, rng, *x.shape)
    return Score(
        test.statistics(x).item(), p_value=test.p_values(x).item(), details={"null": test.null}
    )


def likelihood_ratio(fitted: Fitted, x_o: ArrayLike, seed: int = 0) -> frequentist.LikelihoodRatio:
    """With `estimate`, `statistic(theta)`, `p_value(theta)` and `in_region(theta, level)`."""
    return frequentist.LikelihoodRatio(
        fitted, _observation(fitted.task, x_o), stream("ratio", seed)
    )


def coverage(
    fitted: Fitted, theta: ArrayLike, level: float = 0.95, size: float = 200, seed: int = 0
) -> float:
    """How often the confidence region holds θ, over `size` data sets that are simulated from it."""
    task, rng = fitted.task, stream("coverage", seed)
    if len(point := _parameters(task, theta)) != 1:
        raise InputError("Coverage is measured at one parameter vector.")
    repeated, x = drop_failed(
        repeated := np.tile(point, (_count(size), 1)), task.checked_simulate(repeated, rng)
    )
    statistics = frequentist.statistics_at_truth(fitted, repeated, x, rng)
    return frequentist.coverage(statistics, task.prior.dim, level)


def score(
    draws: Draws, reference: Draws, metrics: str | Iterable[str] = ("c2st", "mmd")
) -> dict[str, float]:
    """By name, any of the metrics that need only two sets of draws."""
    names = metrics.split(",") if isinstance(metrics, str) else metrics
    chosen = [find("metric", name) for name in names]
    exact = _draws(reference)
    scores = score_draws(_draws(draws, len(exact)), exact, chosen)
    return {name: float(result.value) for name, result in scores.items()}


def plot(
    draws: Draws | Mapping[str, Draws], reference: Draws | None = None, names: Sequence[str] = ()
) -> "Figure":
    """A corner plot of one set of draws, or of several by their labels, over the reference."""
    from sbibench.report.corner import corner  # here, since matplotlib loads slowly

    labelled = draws if isinstance(draws, Mapping) else {"draws": draws}
    sets = {label: _draws(values) for label, values in labelled.items()}
    return corner(sets, None if reference is None else _draws(reference), names)


def _draws(given: Draws, min_size: int = 0) -> Array:
    """Weights become at least `min_size` copies, as they do in a run."""
    draws = checked_draws(
        given.draws if isinstance(given, Posterior | Solution) else given, "draws"
    )
    weights = given.weights if isinstance(given, Posterior) else None
    return equally_weighted(draws, weights, max(len(draws), min_size), stream("weights"))


def _observation(task: Task, x_o: ArrayLike) -> Array:
    task.check_observation(values := _flat(task.data, np.asarray(x_o, dtype=float)))
    return values


def _flat(data: Data, values: Array) -> Array:
    if values.squeeze().ndim > 1 and not data.holds(values.squeeze().shape):
        raise InputError(f"The observation has the shape {values.shape}, not {data.shape}.")
    return values.flatten()  # a copy, since a fit keeps its observation


def _parameters(task: Task, theta: ArrayLike) -> Array:
    """A network has learned nothing outside the prior."""
    points = task.prior.checked(theta)
    if not task.prior.contains(points).all():
        raise InputError("Some parameters lie outside the prior.")
    return points


def _count(value: float) -> int:
    """Takes 1e4 too."""
    if not (value >= 1 and float(value).is_integer()):
        raise InputError(
            f"A number of simulations or draws must be whole and positive, not {value}."
        )
    return int(value)
