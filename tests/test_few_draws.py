"""Fewer distinct draws of one distribution do not score better."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sbibench.api as sb
from sbibench.method import Posterior
from sbibench.metrics import c2st, distinct_share, mmd_jana, sbc, wasserstein
from sbibench.metrics._allowance import with_allowance


def test_a_few_weighted_draws_of_a_wide_posterior_score_worse_than_many(rng):
    reference, draws = rng.normal(size=(2, 3000, 10))
    few = Posterior(1.3 * draws[:25], np.ones(25))
    many = sb.score(1.3 * draws, reference, "c2st")["c2st"]
    assert many == pytest.approx(0.715, abs=0.02)
    assert sb.score(few, reference, "c2st")["c2st"] > many
    assert sb.score(few.draws, reference, "c2st")["c2st"] > many  # as from a short file
    direct = c2st.score(few.draws, reference, weights=few.weights)
    assert (direct.value > many, direct.effective_draws) == (True, 25)


@given(st.integers(1, 40), st.integers(20, 300), st.floats(0.5, 0.7))
def test_the_allowance_starts_at_zero_and_grows_with_the_copies(dim, size, accuracy):
    draws = np.tile(np.arange(4.0 * size)[:, None], dim)
    values = [with_allowance(accuracy, draws // copies, size) for copies in (1, 2, 4)]
    assert accuracy == values[0] < values[1] < values[2] <= 1


def test_a_thousand_distinct_draws_get_no_allowance(rng):
    assert with_allowance(0.5, rng.normal(size=(1000, 10)), 10_000) == 0.5


def test_the_copies_that_the_sampler_leaves_cost_next_to_nothing(rng):
    draws = rng.normal(size=(10_000, 34))
    draws[:200] = draws[-200:]
    assert with_allowance(0.5, draws, 10_000) < 0.501


@pytest.mark.parametrize("metric", [mmd_jana, wasserstein])
def test_distances_grow_with_copies(metric, rng):
    reference, draws = rng.normal(size=(2, 400, 10))
    many, few = (metric.score(1.3 * each, reference) for each in (draws, draws[:20].repeat(20, 0)))
    assert few.value > many.value
    assert (many.effective_draws, few.effective_draws) == (400, 20)


def test_effective_draws_count_uneven_weights(rng):
    result = distinct_share.score(rng.normal(size=(1000, 2)), weights=np.arange(1000) < 10)
    assert result.effective_draws == 10


def test_copies_do_not_help_a_calibration_test(rng):
    theta, draws = rng.normal(size=(200, 1)), rng.normal(size=(200, 4, 1))
    assert not sbc.score(theta, draws.repeat(25, 1)).passed
