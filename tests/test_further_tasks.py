"""The diffusion model, the epidemic and the images."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sbibench.errors import InputError
from sbibench.io.user_files import read_observation
from sbibench.other_priors import Marginals
from sbibench.plugins import load_task
from sbibench.priors import Prior
from sbibench.tasks import covid


@pytest.mark.parametrize("theta", [(1.0, 1.5, 0.3, 0.4), (-5, 0.5, 0.2, 0.7), (0.1, 3, 1, 0.3)])
def test_the_diffusion_has_its_textbook_choices_and_times(theta, rng):
    task, (v, a, delay, w) = load_task("drift_diffusion"), theta
    upper = np.expm1(-2 * v * a * w) / np.expm1(-2 * v * a)
    mean_time = a * (upper - w) / v
    x = task.simulate(np.tile(theta, (1000, 1)), rng)
    assert (x > 0).mean() == pytest.approx(upper, abs=0.006)
    # Euler steps of this size would be 10% too slow.
    assert np.abs(x).mean() - delay == pytest.approx(mean_time, rel=0.012)
    times = np.geomspace(1e-5, 80, 20_000)
    below, above = (
        np.exp(
            task.log_likelihood(np.tile(theta, (len(times), 1)), sign * (delay + times[:, None]))
        )
        for sign in (-1, 1)
    )
    assert np.trapezoid([below, above], times) == pytest.approx([1 - upper, upper], abs=1e-5)
    assert np.trapezoid(times * (below + above), times) == pytest.approx(mean_time, rel=1e-5)


def test_a_restricted_prior_is_normalised(rng):
    prior = Prior(Marginals([stats.uniform(0, 2)] * 2, lambda theta: theta[..., 0] < theta[..., 1]))
    assert prior.log_prob(np.array([[0.5, 1], [1, 0.5]])) == pytest.approx(
        [-np.log(2), -np.inf], abs=0.01
    )
    assert prior.sample(4000, rng).mean(0) == pytest.approx([2 / 3, 4 / 3], abs=0.03)


def test_the_epidemic_matches_a_plain_loop(rng):
    task = load_task("covid")
    theta = task.prior.sample(1, rng)
    theta[0, covid.NOISE] = 0
    p = dict(zip(task.parameter_names, theta[0], strict=True))
    rate = np.full(101, p["λ₀"])
    for before, k in zip("₀₁₂₃", "₁₂₃₄", strict=True):
        start, days = 20 + round(p["t" + k]), round(p["Δ" + k])
        rate[start:] = p["λ" + k]
        rate[start : start + days - 1] = np.linspace(p["λ" + before], p["λ" + k], days)[:-1]
    e = max(1, round(p["E₀"]))
    s, c, i, flows = 83e6 - e, 0, 0, []
    for contact in rate:
        new = contact * s * (c + p["β"] * i) / 83e6
        flows.append(
            flow := [(1 - p["α"]) * p["η"] * c, (1 - p["δ"]) * p["μ"] * i, p["δ"] * p["d"] * i]
        )
        c += p["γ"] * e - flow[0] - p["α"] * p["ϑ"] * c
        s, e, i = s - new, e + new - p["γ"] * e, i + flow[0] - flow[1] - flow[2]
    expected = [
        flows[20 + day - round(p["L_" + name])][k]
        * (1 - (1 - p["f_" + name]) * (1 - abs(np.sin(np.pi * day / 7 - p["φ_" + name] / 2))))
        for day in range(81)
        for k, name in enumerate("IRD")
    ]
    assert task.checked_simulate(theta, rng)[0] == pytest.approx(expected, abs=0.501)


DAILY = np.array([[5, 0, 0], [1200, 3, 1], [30, 7, 2], [41, 2, 0]])


def counts():
    """Five totals, and their four differences after an empty first row."""
    total = pd.DataFrame(
        np.cumsum([[100, 10, 1], *DAILY], 0), columns=["confirmed", "recovered", "deaths"]
    )
    dates = pd.DataFrame({"date": pd.date_range("2020-02-27", periods=5)})
    return pd.concat([dates, total.add_prefix("cum_"), total.diff().add_prefix("new_")], axis=1)


def read(tmp_path, table, title="", **options):
    (tmp_path / "counts.csv").write_text(title + table.to_csv(index=False, **options))
    return read_observation(tmp_path / "counts.csv", load_task("covid", num_days=4))


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda t: t, {}),
        (lambda t: t.iloc[:, :4], {"sep": ";", "date_format": "%d.%m.%Y"}),
        (lambda t: t.iloc[1:, [6, 0, 5, 4]], {"title": "Cases, recoveries, deaths\n\n"}),
        (lambda t: t[::-1].rename(columns=str.upper), {"sep": "\t", "date_format": "%m/%d/%y"}),
        (lambda t: t.iloc[:0:-1, [0, 4, 5, 6]].rename(columns={"date": "reported"}), {}),
        (lambda t: t.iloc[1:, 4:], {"header": False}),
    ],
)
def test_case_counts_as_agencies_publish_them(change, options, tmp_path):
    assert read(tmp_path, change(counts()), **options).tolist() == DAILY.ravel().tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(index=2), "consecutive days"),
        (lambda t: t.iloc[1:, :4].add_suffix("_new"), "daily or cumulative"),
        (lambda t: t[:-1], "num_days: 3"),
        (lambda t: t.iloc[1:, 1:4].rename(columns=lambda name: name[4:]), "daily or cumulative"),
        (lambda t: t.iloc[::-1, 1:4], "in order"),
        (lambda t: t.assign(new_confirmed=["", "5", "1.200", "30", "41"]), "line 4, column 5"),
    ],
)
def test_unclear_case_counts_are_refused(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, change(counts()))


def test_images_for_testing_are_not_trained_on(image_folder, rng):
    task = load_task("fashion_mnist", folder=image_folder)
    (training, x), (testing, _) = task.simulate_from_prior(300, rng), task.successful_pairs(60, rng)
    assert len(np.unique((127.5 * (np.vstack([training, testing]) + 1) / 8).round(), axis=0)) == 360
    # A blur with reflecting edges keeps the brightness, which the camera halves and clips.
    assert x.mean() == pytest.approx((training.mean() + 1) / 4, rel=0.01)


def test_missing_or_damaged_images_say_what_to_do(tmp_path):
    with pytest.raises(InputError, match=r"dataset-fashion-mnist.*`folder`"):
        load_task("fashion_mnist", folder=tmp_path)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(2000)))
    with pytest.raises(InputError, match="not a whole IDX file"):
        load_task("fashion_mnist", folder=tmp_path)
