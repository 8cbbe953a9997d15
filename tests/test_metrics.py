import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import chi2, norm
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier

from sbibench.arrays import stream
from sbibench.errors import InferenceError, InputError
from sbibench.metrics import (
    c2st,
    c2st_sbibm,
    distinct_share,
    is_efficiency,
    kl,
    lml_error,
    lml_width,
    mmd,
    predictive_distance,
    total_variation,
    wasserstein,
)
from sbibench.metrics._allowance import with_allowance
from sbibench.plugins import load_task

TWO_SAMPLE = [c2st, c2st_sbibm, mmd, wasserstein]


def name(module):
    return getattr(module, "__name__", str(module)).rpartition(".")[2]


@pytest.mark.parametrize("dim", [1, 10, 34])
def test_c2st_reaches_the_best_possible_accuracy(dim, rng):
    reference, draws = rng.normal(size=(2, 10_000, dim))
    assert c2st.score(draws, reference).value == pytest.approx(0.5, abs=0.015)
    assert c2st.score(draws + 0.5 / np.sqrt(dim), reference).value == pytest.approx(
        norm.cdf(0.25), abs=0.02
    )
    boundary = dim * np.log(1.21) / (1 - 1 / 1.21)
    best = (chi2.cdf(boundary, dim) + chi2.sf(boundary / 1.21, dim)) / 2
    assert c2st.score(1.1 * draws, reference).value == pytest.approx(best, abs=0.02)


def test_c2st_sees_structure_that_keeps_all_low_moments(rng):
    reference, draws = rng.random((2, 20_000, 2))
    rippled = draws[rng.uniform(-1, 1, 20_000) < np.sin(4 * np.pi * draws).prod(1)]
    assert c2st.score(rippled, reference).value == pytest.approx(0.5 + 1 / np.pi**2, abs=0.02)


AWKWARD = {
    "unequal sizes": lambda a, b: (a[:2500], b),
    "ordered by chain": lambda a, b: (a[a[:, 0].argsort()], b),
    "constant column": lambda a, b: (np.insert(a, 1, 0.1, 1), np.insert(b, 1, 0.1, 1)),
    "scales": lambda a, b: (a * [1e-9, 1e9] + [1, 0], b * [1e-9, 1e9] + [1, 0]),
    "copies": lambda a, b: (a[:2500].repeat(5, 0), b),
}


@pytest.mark.parametrize("metric", [c2st, c2st_sbibm], ids=name)
@pytest.mark.parametrize("case", AWKWARD)
def test_c2st_on_awkward_draws(metric, case, rng):
    reference, draws = rng.normal(size=(2, 12_500, 2))
    value = metric.score(*AWKWARD[case](draws + np.array([1, 0]), reference)).value
    assert value == pytest.approx(norm.cdf(0.5), abs=0.025)


@pytest.mark.parametrize("metric", [c2st, c2st_sbibm], ids=name)
def test_copies_never_straddle_folds(metric, rng):
    reference, draws = rng.normal(size=(2, 4000, 3))
    # 200 distinct points give a standard error of 0.02; memorising them would give over 0.7.
    copied = draws[:200].repeat(20, 0)
    expected = with_allowance(0.5, copied, 4000)
    assert metric.score(copied, reference).value == pytest.approx(expected, abs=0.07)
    assert metric.score(reference, reference).value == pytest.approx(0.5)


def test_c2st_sees_a_parameter_that_only_the_reference_fixes(rng):
    reference, draws = rng.normal(size=(2, 2000, 2))
    assert c2st.score(draws, reference * [1, 0]).value > 0.98


def test_c2st_sbibm_is_the_published_protocol(rng):
    reference, draws = rng.normal(3, 2, (500, 2)), rng.normal(4, 2, (500, 2))
    data = ((np.vstack([reference, draws]) - reference.mean(0)) / reference.std(0, ddof=1)).astype(
        "f4"
    )
    classifier = MLPClassifier(
        (20, 20), activation="relu", solver="adam", max_iter=10000, random_state=1
    )
    folds = KFold(5, shuffle=True, random_state=1)
    expected = cross_val_score(classifier, data, np.arange(1000) >= 500, cv=folds).mean()
    assert c2st_sbibm.score(draws, reference).value == expected


@given(st.integers(20, 150), st.integers(20, 150), st.integers(1, 5), st.floats(-1e3, 1e3))
def test_mmd_is_its_definition(num_draws, num_reference, dim, shift):
    rng = stream(num_draws, num_reference)
    draws, reference = rng.normal(shift, 1, (num_draws, dim)), rng.normal(size=(num_reference, dim))
    bandwidth = np.median(pdist(reference))
    within = [np.exp(-(pdist(a) ** 2) / (2 * bandwidth**2)).mean() for a in (draws, reference)]
    across = np.exp(-(cdist(draws, reference) ** 2) / (2 * bandwidth**2)).mean()
    assert mmd.score(draws, reference).value == pytest.approx(sum(within) - 2 * across, abs=1e-8)


@pytest.mark.parametrize("case", ["unequal sizes", "ordered by chain", "constant column", "copies"])
def test_distances_on_awkward_draws(case, rng):
    reference, draws = rng.normal(size=(2, 12_500, 2))
    pair = AWKWARD[case](draws + np.array([1, 0]), reference)
    width = 2 * chi2.median(2)  # the squared median distance of standard normals
    expected = 2 * width / (width + 2) * (1 - np.exp(-1 / (2 * (width + 2))))
    assert mmd.score(*pair).value == pytest.approx(expected, abs=0.015)
    assert wasserstein.score(*pair).value == pytest.approx(1, abs=0.12)


@given(st.floats(1e-8, 1e8))
def test_wasserstein_in_one_dimension_sorts(scale):
    draws, reference = scale * stream(0).normal(size=(2, 60))
    expected = np.sqrt(np.mean((np.sort(draws) - np.sort(reference)) ** 2))
    assert wasserstein.score(draws, reference).value == pytest.approx(expected, rel=1e-6)


@pytest.mark.filterwarnings("ignore:numItermax")
def test_unconverged_transport_is_an_error(rng, monkeypatch):
    monkeypatch.setattr(wasserstein, "MAX_ITERATIONS", 10)
    with pytest.raises(InferenceError, match="did not converge"):
        wasserstein.score(*rng.normal(size=(2, 200, 3)))


@pytest.mark.parametrize(
    ("metric", "floor"), [(c2st, 0.525), (mmd, 0.003), (wasserstein, 0.15)], ids=name
)
def test_weights_are_honoured(metric, floor, rng):
    reference, draws = rng.normal(1, 0.5, 6000), rng.normal(0, 1.5, 10_000)
    weights = norm.pdf(draws, 1, 0.5) / norm.pdf(draws, 0, 1.5)
    assert metric.score(draws, reference, weights=weights).value < floor
    assert metric.score(draws, reference).value > floor + 0.2


@pytest.mark.parametrize("metric", TWO_SAMPLE, ids=name)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a: np.vstack([a, [np.nan, 0]]), "NaN or infinite values in 1 of 101 rows"),
        (lambda a: np.vstack([a, [np.inf, 0]]), "NaN or infinite"),
        (lambda a: a[:0], "empty"),
        (lambda a: a[:, :1], "parameters, but the reference has"),
        (lambda a: a.astype(complex), "real numbers"),
        (lambda a: np.broadcast_to(a[0], (2_000_000, 2)), "the limits are"),
    ],
)
def test_bad_draws_are_refused(metric, spoil, message, rng):
    good = rng.normal(size=(100, 2))
    for pair in [(spoil(good), good), (good, spoil(good))]:
        with pytest.raises(InputError, match=message):
            metric.score(*pair)


@pytest.mark.parametrize("weights", [[1] * 99, [-1] + [1] * 99, [0] * 100, [np.nan] * 100])
def test_bad_weights_are_refused(weights, rng):
    with pytest.raises(InputError, match="eights"):
        mmd.score(*rng.normal(size=(2, 100, 2)), weights=weights)


@pytest.mark.parametrize("metric", [c2st, c2st_sbibm, mmd], ids=name)
def test_a_point_estimate_gets_no_score(metric, rng):
    with pytest.raises(InputError, match="only 1 distinct"):
        metric.score(np.zeros((1000, 2)), rng.normal(size=(1000, 2)))


@pytest.mark.parametrize("metric", [c2st, c2st_sbibm, mmd], ids=name)
@pytest.mark.parametrize("num_stuck", [500, 5000])
def test_a_stuck_chain_gets_no_score(metric, num_stuck, rng):
    reference, draws = rng.normal(size=(2, 10_000, 2))
    draws[:num_stuck] = 0
    with pytest.raises(InputError, match="One value holds"):
        metric.score(draws, reference)


def test_uneven_copies_are_scored_with_a_caution(rng):
    result = mmd.score(rng.choice(rng.normal(size=(100, 2)), 1000), rng.normal(size=(5000, 2)))
    assert result.value == pytest.approx(0, abs=0.02)
    assert "effective draws" in result.note


@pytest.mark.parametrize("metric", [kl, total_variation, is_efficiency], ids=name)
def test_a_forgotten_constant_gets_no_score(metric, rng):
    reference = rng.normal(size=10_000)
    with pytest.raises(InputError, match="not normalised"):
        metric.score(-((reference - 0.5) ** 2) / 2, norm.logpdf(reference))


def test_density_metrics_on_a_shifted_gaussian(rng):
    reference = rng.normal(size=200_000)
    densities = norm.logpdf(reference, 0.5), norm.logpdf(reference)
    assert kl.score(*densities).value == pytest.approx(0.125, abs=0.005)
    assert total_variation.score(*densities).value == pytest.approx(
        2 * norm.cdf(0.25) - 1, abs=0.005
    )
    assert is_efficiency.score(*densities).value == pytest.approx(np.exp(-0.25), abs=0.005)


def test_density_metrics_see_a_missing_mode():
    densities = np.array([np.log(2), -np.inf]), np.zeros(2)
    values = [metric.score(*densities).value for metric in (kl, total_variation, is_efficiency)]
    assert values == [np.inf, 0.5, 0]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_broken_density_gets_no_score(bad):
    with pytest.raises(InputError, match="NaN or infinite"):
        total_variation.score(np.array([0, bad]), np.zeros(2))


def test_evidence_metrics(rng):
    assert lml_error.score(-3.0, -1.0).value == lml_error.score(1.0, -1.0).value == 2
    width = lml_width.score(np.append(rng.normal(size=90_000), [-np.inf] * 10_000))
    assert width.value == pytest.approx(3.92, abs=0.05)
    assert "10.0%" in width.note


def test_predictive_distance_and_distinct_share():
    task, draws = load_task("gaussian_linear", dim=1), np.zeros((10_000, 1))
    median = predictive_distance.score(draws, np.zeros(1), task).value
    assert median == pytest.approx(np.sqrt(0.1) * norm.ppf(0.75), rel=0.05)
    assert predictive_distance.score(draws + 2, np.zeros(1), task).value == pytest.approx(
        2, rel=0.05
    )
    assert distinct_share.score(np.arange(100) // 4).value == 0.25
