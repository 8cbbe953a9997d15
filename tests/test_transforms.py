import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sbibench import priors
from sbibench.arrays import resample, stream
from sbibench.errors import InputError
from sbibench.transforms import DataTransform

scales = st.floats(1e-6, 1e6)


@given(st.sampled_from(["uniform", "normal", "log_normal", "gamma"]), scales)
def test_parameters_round_trip_and_keep_their_mass(family, scale):
    arguments = {
        "uniform": ([-scale], [3 * scale]),
        "normal": ([scale], [[scale**2]]),
        "log_normal": ([np.log(scale)], [1.0]),
        "gamma": ([2.0], [scale]),
    }
    prior = getattr(priors, family)(*arguments[family])
    theta = prior.sample(50, stream(0))
    restored = prior.transform.inverse(prior.transform.forward(theta))
    np.testing.assert_allclose(restored, theta, rtol=1e-8, atol=1e-12 * theta.std())
    z = np.linspace(-12, 12, 2001)
    assert np.trapezoid(np.exp(prior.log_prob_unbounded(z[:, None])), z) == pytest.approx(
        1, abs=1e-4
    )


@given(st.sampled_from(["real", "positive"]), scales, st.floats(0.01, 1e4))
def test_data_jacobian_is_the_slope(values, scale, position):
    transform = DataTransform.fit(values, scale * stream(0).lognormal(size=(200, 1)), 1)
    x = np.array([[scale * position]])
    slope = (transform.forward(x * (1 + 1e-6)) - transform.forward(x * (1 - 1e-6))) / (2e-6 * x)
    assert transform.log_det(x)[0] == pytest.approx(np.log(slope.item()), abs=1e-4)


def test_an_outlier_does_not_shrink_the_other_data(rng):
    x = np.vstack([rng.normal(size=(500, 1)), [[1e8]]])
    y = DataTransform.fit("real", x, 1).forward(x)
    assert y[:-1].std() == pytest.approx(1, abs=0.15)
    assert y[-1] < 30


def test_the_prior_is_zero_outside_its_support():
    assert list(priors.log_normal([0], [1]).log_prob(np.array([[-1], [np.nan]]))) == [-np.inf] * 2


def test_discrete_priors_are_refused():
    with pytest.raises(InputError, match="real intervals"):
        priors.Prior(torch.distributions.Poisson(torch.ones(2)))


@given(st.lists(st.floats(0, 100), min_size=1, max_size=20).filter(lambda w: sum(w) > 1e-3))
def test_resampling_gives_each_point_its_share(weights):
    counts = np.bincount(resample(np.array(weights), 500, stream(0)), minlength=len(weights))
    assert np.abs(counts - 500 * np.array(weights) / sum(weights)).max() <= 1
