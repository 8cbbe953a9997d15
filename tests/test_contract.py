import numpy as np
import pytest

from sbibench.checks.task import check_task
from sbibench.plugins import available, load_task
from sbibench.tasks.gaussian_linear import GaussianLinear
from sbibench.tasks.gaussian_mixture import GaussianMixture
from sbibench.tasks.two_moons import TwoMoons
from toy_tasks import Counts, Failing, Positive

SLOW = ["covid", "drift_diffusion", "fashion_mnist", "hes1", "lotka_volterra"]


def failures(task, num_pairs):
    return {name for name, result in check_task(task, num_pairs).items() if "FAILED" in result}


@pytest.mark.parametrize(
    ("name", "num_pairs"),
    [
        *((name, 20) for name in available("task") if name not in SLOW),
        *(pytest.param(name, 200, marks=pytest.mark.slow) for name in available("task")),
    ],
)
def test_shipped_tasks_pass(name, num_pairs, image_folder):
    settings = {"folder": image_folder} if name == "fashion_mnist" else {}
    assert failures(load_task(name, **settings), num_pairs) == set()


@pytest.mark.parametrize("task", [Failing(), Counts(), Positive()])
def test_users_tasks_pass(task):
    assert failures(task, 20) == set()


class VarianceAsSd(GaussianLinear):
    def simulate(self, theta, rng):
        return rng.normal(theta, 0.1)


class NoPolarJacobian(TwoMoons):
    def log_likelihood(self, theta, x):
        return super().log_likelihood(theta, x) + np.log(np.hypot(*(x - self._centre(theta)).T))


class NoLogJacobian(Positive):
    def log_likelihood(self, theta, x):
        return super().log_likelihood(theta, x) + np.log(x[:, 0])


class OneComponentPerBatch(GaussianMixture):
    def simulate(self, theta, rng):
        return rng.normal(theta, rng.choice([1, 0.1]))


class OwnGenerator(GaussianLinear):
    def simulate(self, theta, rng):
        return super().simulate(theta, np.random.default_rng())


class Squeezed(GaussianLinear):
    def simulate(self, theta, rng):
        return super().simulate(theta, rng).squeeze()


class ShiftedClosedForm(GaussianLinear):
    def closed_form(self, x_o, num_draws, rng):
        return super().closed_form(x_o + 0.3, num_draws, rng)


@pytest.mark.parametrize(
    ("task", "caught_by"),
    [
        (VarianceAsSd(), {"likelihood", "likelihood ratio", "reference"}),
        (NoPolarJacobian(), {"likelihood", "closed form"}),
        (NoLogJacobian(), {"likelihood"}),
        (OneComponentPerBatch(), {"batches", "independence"}),
        (OwnGenerator(2), {"seed"}),
        (Squeezed(), {"shapes"}),
        (ShiftedClosedForm(2), {"closed form", "reference"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_planted_faults_are_caught(task, caught_by):
    assert failures(task, 60) >= caught_by
