"""Each method's accuracy, on observations that no preset reports and no tuning has used."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree

from sbibench.arrays import stream
from sbibench.harness import fit_method
from sbibench.method import Simulations
from sbibench.metrics import c2st
from sbibench.plugins import available, load_task
from sbibench.reference import certified_reference
from toy_tasks import CauchyNoise, ConstantColumn, fitted

# C2ST on two moons at 1,000 simulations, with another seed than the test's. `prior` scores 0.99.
MEASURED = {
    "exact": 0.50, "fmpe": 0.64, "histogram": 0.90, "jana": 0.61, "nle": 0.57, "npe": 0.61,
    "npe_is": 0.50, "npe_sc": 0.58, "nre": 0.60, "rej_abc": 0.95, "sbi_nle": 0.77, "sbi_npe": 0.63,
    "sbi_nre": 0.83, "sbi_snle": 0.67, "sbi_snpe": 0.77, "smc_abc": 0.96, "snle": 0.59,
    "snpe": 0.71, "snre": 0.78, "tsnpe": 0.63, "jana_damaged": 0.63, "jana_sc": 0.63,
    "linear": 0.98, "snpla": 0.77,
}  # fmt: skip
# Room for another seed: a quarter of the way to a useless posterior.
LIMITS = {method: value + (0.99 - value) / 4 for method, value in MEASURED.items()}


@cache
def case():
    task, x_o = load_task("two_moons"), np.array([-0.2, 0.3])
    return task, x_o, certified_reference(task, x_o, stream("accuracy"))[0].draws


def accuracy(method, rng):
    task, x_o, reference = case()
    settings = {"num_rounds": 2} if method in ("sbi_snpe", "sbi_snle") else {}
    draws = fitted(method, task, 1000, rng, x_o, **settings).posterior(x_o, 5000, rng).draws
    return c2st.score(draws, reference).value


def test_a_ratio_grows_no_false_mode():
    """With only plausible rivals, this fit put all its mass in a corner of the prior."""
    task, x_o, reference = case()
    simulations = Simulations.from_prior(task, 4000, stream("tune", 5))
    posterior = fit_method("nre", task, simulations, stream("m", 5)).posterior(
        x_o, 500, stream("s")
    )
    assert np.median(KDTree(reference).query(posterior.draws)[0]) < 0.01


def test_every_method_has_a_limit():
    inferring = [m for m in available("method").values() if not (m.external or m.name == "prior")]
    assert sorted(LIMITS) == [method.name for method in inferring]


@pytest.mark.slow
@pytest.mark.parametrize("method", LIMITS)
def test_accuracy_has_not_regressed(method, rng):
    assert accuracy(method, rng) < LIMITS[method]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["npe", "nle", "nre", "fmpe", "jana", "snpe", "snle"])
def test_heavy_tails_in_tiny_units(method, rng):
    task, x_o = CauchyNoise(), np.array([1.2e-9, 0.9e-9, 1.5e-9])
    mean, sd, _ = task.answer(x_o)
    draws = fitted(method, task, 5000, rng, x_o).posterior(x_o, 4000, rng).draws
    assert draws.mean() == pytest.approx(mean, abs=0.5 * sd)
    assert draws.std() == pytest.approx(sd, rel=0.4)


@pytest.mark.parametrize("method", ["npe", "nle", "nre", "fmpe", "histogram", "snpe", "snre"])
def test_a_hundred_simulations_beat_the_prior(method, rng):
    task = ConstantColumn()
    mean, sd, _ = task.answer(task.x_o)
    draws = (
        fitted(method, task, 100, rng, task.x_o, effort=0.3).posterior(task.x_o, 2000, rng).draws
    )
    assert np.sqrt(np.mean((draws - mean) ** 2)) < 1.8 * sd  # the prior has 2.5
