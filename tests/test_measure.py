"""A learned evidence has a mass for each discrete value and a density for each continuous one."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from sbibench import priors
from sbibench.arrays import log_mean_exp, stream
from sbibench.data.measure import Grid, measure_of, measures_of
from sbibench.data.singular_data import why_singular
from sbibench.errors import NotApplicable
from sbibench.harness import stacked
from sbibench.method import drop_failed
from sbibench.plugins import load_task
from sbibench.task import Data, Task
from toy_tasks import fitted

NO_REFERENCE = np.empty((0, 1))
slow = partial(pytest.param, marks=pytest.mark.slow)


def rounded(step):
    return (
        lambda t, rng: step * (rng.normal(t) / step).round(),
        lambda t, x: np.log(stats.norm.cdf(x + step / 2 - t) - stats.norm.cdf(x - step / 2 - t)),
    )


def two_levels(low, high):
    return (
        lambda t, rng: np.where(rng.random(t.shape) < expit(2 * t), high, low),
        lambda t, x: np.log(expit(np.where(x == high, 2 * t, -2 * t))),
    )


# How to draw a value given θ, and its log likelihood.
KINDS = {
    "normal": (lambda t, rng: rng.normal(t), lambda t, x: stats.norm.logpdf(x, t)),
    "time": (
        lambda t, rng: rng.lognormal(t, 0.3),
        lambda t, x: stats.lognorm.logpdf(x, 0.3, scale=np.exp(t)),
    ),
    "choice": two_levels(0, 1),
    "sign": two_levels(-1, 1),
    "level": two_levels(1, 2),
    "halves": rounded(0.5),
    "hundredths": rounded(0.01),
    "integer": rounded(1),
    "count": (
        lambda t, rng: rng.poisson(np.exp(t)),
        lambda t, x: stats.poisson.logpmf(x, np.exp(t)),
    ),
    "tens": (
        lambda t, rng: 10 * rng.poisson(np.exp(t + 2)),
        lambda t, x: stats.poisson.logpmf(x / 10, np.exp(t + 2)),
    ),
    "censored": (
        lambda t, rng: rng.normal(t).clip(-0.5, 0.7),
        lambda t, x: np.select(
            [x == -0.5, x == 0.7],
            [stats.norm.logcdf(x, t), stats.norm.logsf(x, t)],
            stats.norm.logpdf(x, t),
        ),
    ),
    "inflated": (
        lambda t, rng: rng.normal(t, 5) * (rng.random(t.shape) < 0.6),
        lambda t, x: np.where(x == 0, np.log(0.4), np.log(0.6) + stats.norm.logpdf(x, t, 5)),
    ),
    "irregular": (
        lambda t, rng: rng.choice([0.1, 2**0.5, np.pi], t.shape),
        lambda t, x: np.log(1 / 3) + 0 * (t + x),
    ),
    "constant": (lambda t, rng: np.full_like(t, 2.5), lambda t, x: 0 * (t + x)),
}


class Columns(Task):
    prior = priors.uniform([-1], [1])

    def __init__(self, kinds, values="real", structure="vector", size=1):
        self.kinds = [KINDS[kind] for kind in kinds.split()]
        shape = (len(self.kinds),) if structure == "vector" else (size, len(self.kinds))
        self.data = Data(shape, values, structure)

    def simulate(self, theta, rng):
        theta = theta.repeat(self.data.num_points, axis=1)
        return np.stack([draw(theta, rng) for draw, _ in self.kinds], -1).reshape(len(theta), -1)

    def log_likelihood(self, theta, x):
        points = x.reshape(len(x), -1, len(self.kinds))
        return sum(term(theta, points[..., k]).sum(1) for k, (_, term) in enumerate(self.kinds))


TRIALS = "time choice", "real", "set", 20


@pytest.mark.parametrize(
    ("method", "columns", "tolerance"),
    [
        slow("nle", ("sign normal halves hundredths count constant",), 0.4),
        slow("nle", ("censored inflated irregular",), 0.4),
        ("nle", ("time choice", "real", "set", 3), 0.4),
        slow("nle", ("tens count", "counts"), 0.4),
        slow("nle", ("time level", "positive"), 0.4),
        slow("nle", ("integer censored", "real", "series", 6), 1),
        *(slow(method, TRIALS, 2) for method in ("nle", "snle", "jana", "jana_sc", "snpla")),
    ],
    ids=str,
)
def test_the_evidence_is_in_the_true_measure(method, columns, tolerance, rng):
    task, errors = Columns(*columns), []
    observations = task.successful_pairs(1 if method.startswith("sn") else 5, rng)[1]
    fit = fitted(method, task, 3000, rng, observations[0], effort=0.15)
    for x_o in observations:
        exact = log_mean_exp(task.log_likelihood(np.linspace([-1], [1], 2000), x_o[None]))
        errors.append(
            fit.for_observation(x_o, NO_REFERENCE, 300, rng).values["log_evidence"] - exact
        )
    assert np.abs(errors).mean() < tolerance


def test_surrogates_keep_the_measure_and_a_value_off_it_has_no_evidence(rng):
    task = Columns("normal sign censored inflated constant")
    fit = fitted("jana", task, 1000, rng, effort=0.1)
    theta, x = task.simulate_from_prior(4000, rng)
    surrogate = fit.joint.simulate(theta, rng)
    assert set(surrogate[:, 1]) == {-1, 1}
    for column, atom in [(1, 1), (2, -0.5), (2, 0.7), (3, 0)]:
        shares = [(data[:, column] == atom).mean() for data in (surrogate, x)]
        assert shares[0] == pytest.approx(shares[1], abs=0.08)
    usual = fit.for_test_pair(x[0], theta[:1], 20, rng)
    assert "test_log_evidence" in usual.values
    for column in (1, 2, 4):
        odd = np.where(np.arange(5) == column, 3.0, x[0])
        both = stacked([usual, fit.for_test_pair(odd, theta[:1], 20, rng)])
        assert "test_log_evidence" not in both.values
        assert "no simulation has" in both.notes["test_log_evidence"]


@given(st.floats(1e-3, 1e3), st.floats(-50, 50), st.floats(1, 300), st.booleans())
def test_any_grid_is_found(step, offset, steps_per_sd, is_single):
    values = step * (offset + stream(0).normal(0, steps_per_sd, 2000).round())
    measure = measure_of(values.astype(np.float32).astype(float) if is_single else values)
    assert isinstance(measure, Grid)
    assert measure.step == pytest.approx(step, rel=1e-4)


@given(
    st.sampled_from(["standard_normal", "standard_cauchy", "random", "lognormal"]),
    st.sampled_from([np.float64, np.float32, partial(np.round, decimals=7)]),
    st.sampled_from([0, 1000]),
    st.sampled_from([30, 1000, 50_000]),
)
def test_continuous_values_keep_their_density_at_any_precision(family, store, offset, size):
    x = store(offset + getattr(stream(size), family)(size=(size, 3))).astype(float)
    assert measures_of(x, are_counts=False) is None
    assert why_singular(Data((3,)), stream(1).random((size, 2)), x) == ""


DERIVED = {
    "sum": lambda t, x: x.sum(1),
    "copy": lambda t, x: x[:, 0],
    "largest": lambda t, x: x.max(1),
    "sine": lambda t, x: np.sin(3 * x[:, 0]),
    "rectified": lambda t, x: 2 * x[:, 0].clip(0),
    "ratio": lambda t, x: x[:, 0] / x[:, 1],
    "radius": lambda t, x: np.hypot(x[:, 0], x[:, 1]),
    "deviation": lambda t, x: x.std(1),
    "plus a parameter": lambda t, x: x[:, 0] + 0.3 * t[:, 0],
    "of theta": lambda t, x: np.tanh(t[:, 0]),
    "of both parameters": lambda t, x: t[:, 0] * np.exp(-0.5 * t[:, 1]),
    "damped": lambda t, x: x[:, 0] * np.exp(-0.3 * x[:, 1]),
    "floored at theta": lambda t, x: np.maximum(t[:, 1], x[:, 0] + np.sin(1e6 * x[:, 1])),
    "one, nearly": lambda t, x: (x / x.sum(1, keepdims=True)).sum(1),
    "log of a count": lambda t, x: np.log1p((10 * x[:, 0] ** 2).round()),
}


@pytest.mark.parametrize("name", DERIVED)
def test_a_value_without_a_measure_is_found(name, rng):
    theta = rng.normal(size=(1000, 2))
    x = rng.normal(theta[:, :1], size=(1000, 3))
    derived = DERIVED[name](theta, x)
    assert why_singular(Data((4,)), theta, np.column_stack([x, derived]))
    assert not why_singular(Data((4,)), theta, np.column_stack([x, rng.normal(derived, 0.01)]))


def test_relations_between_points_are_found(rng):
    theta, x = rng.normal(size=(500, 1)), rng.normal(size=(500, 150, 2))
    short, long = Data((20, 1), structure="series"), Data((150, 2), structure="set")
    series = x[:, :20, 0].cumsum(1)
    assert not why_singular(short, theta, series)
    assert why_singular(short, theta, series - series.mean(1, keepdims=True))
    assert why_singular(short, theta, np.maximum.accumulate(series, axis=1))
    assert not why_singular(long, theta, x.reshape(500, -1))
    x[..., 1] = np.exp(x[..., 0])
    assert why_singular(long, theta, x.reshape(500, -1))


@pytest.mark.parametrize("method", ["nle", "jana", slow("snpla")])
def test_no_evidence_is_given_without_a_measure(method, rng):
    class WithSum(Task):
        prior = priors.uniform([-1], [1])

        def simulate(self, theta, rng):
            return rng.normal(theta, 1, (len(theta), 2)) @ [[1, 0, 1], [0, 1, 1]]

    x_o = np.array([0.2, 0.3, 0.5])
    fit = fitted(method, WithSum(), 100, rng, x_o, effort=0.02)
    inputs = fit.for_observation(x_o, NO_REFERENCE, 100, rng)
    assert "log_evidence" not in inputs.values
    assert "follows from others" in inputs.notes["log_evidence"]
    if method == "jana":
        with pytest.raises(NotApplicable, match="follows from others"):
            fit.joint.pointwise_log_likelihood(np.zeros((1, 1)), x_o)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    """bernoulli_glm_raw bimodal_mixture bump_hunt covid drift_diffusion gaussian_linear
    gaussian_linear_uniform gaussian_mixture hes1 lotka_volterra projectile sir slcp
    slcp_distractors two_moons two_moons_wide_prior""".split(),  # noqa: SIM905
)
def test_the_shipped_tasks_have_the_measure_that_they_declare(name, rng):
    task = load_task(name)
    for size in (100, 1000, 10_000):
        theta, x = drop_failed(*task.simulate_from_prior(size, rng))
        assert measures_of(x.reshape(-1, task.data.point_dim), task.data.discrete) is None
        assert why_singular(task.data, theta, x) == ""
