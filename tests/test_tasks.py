import numpy as np
import pytest
from scipy.integrate import solve_ivp

from sbibench.folders import WORKFLOW
from sbibench.plugins import available, load_task
from sbibench.reference import certified_reference
from sbibench.tasks import hes1, lotka_volterra, projectile, sir


def frozen(name):
    return np.loadtxt(WORKFLOW / "tasks/observations" / f"{name}.csv", delimiter=",", ndmin=2)


@pytest.mark.parametrize("name", sorted(available("task").keys() - {"fashion_mnist"}))
def test_ten_valid_observations_are_frozen(name):
    task, observations = load_task(name), frozen(name)
    assert observations.shape == (10, task.data.dim)
    for x_o in observations:
        task.check_observation(x_o)


# The first two observations are sbibm's; the evidences are from quadrature and rejection sampling.
@pytest.mark.parametrize(
    ("name", "x_o", "log_evidence"),
    [
        ("sir", [0, 1, 352, 40, 3, 0, 0, 0, 0, 0], -15.75),
        (
            "slcp",
            [2.37188, 0.49947, 9.93143, 1.71369, -10.43642, -1.90678, -1.23438, -0.09735],
            -20.83,
        ),
        ("two_moons", [-0.3, 0.1], np.log(1 / 2)),
        ("two_moons_wide_prior", [0, 0], np.log(1 / 8)),
        ("gaussian_mixture", [10, 10], np.log(1 / 1600)),
    ],
)
def test_known_evidences(name, x_o, log_evidence, rng):
    solution, _ = certified_reference(load_task(name), np.array(x_o, float), rng)
    assert solution.log_evidence == pytest.approx(log_evidence, abs=0.05)


def test_hes1_starts_with_the_measured_data(rng):
    solution, _ = certified_reference(load_task("hes1"), frozen("hes1")[0], rng)
    assert solution.log_evidence == pytest.approx(-16.35, abs=0.05)
    assert solution.draws.mean(0) == pytest.approx([2.47, 7.66, 0.063, 0.033], rel=0.03)


def test_distractors_hide_slcp_where_sbibm_does():
    assert list(load_task("slcp_distractors").informative) == [22, 33, 23, 67, 42, 21, 16, 90]


def scipy_states(slope, initial, times):
    options = {"method": "DOP853", "t_eval": times, "rtol": 1e-11, "atol": 1e-200}
    return solve_ivp(slope, (0, times[-1]), initial, **options).y


def sir_by_scipy(beta, gamma):
    def slope(t, y):
        return [-beta * y[0] * y[1] / 1e6, beta * y[0] * y[1] / 1e6 - gamma * y[1]]

    return np.log(scipy_states(slope, [1e6 - 1, 1], np.arange(0, 160, 17))[1] / 1e6)


def lotka_volterra_by_scipy(alpha, beta, gamma, delta):
    def slope(t, y):
        return [alpha * y[0] - beta * y[0] * y[1], -gamma * y[1] + delta * y[0] * y[1]]

    return np.log(scipy_states(slope, [30, 1], 2.1 * np.arange(10)).ravel().clip(1e-10, 1e4))


def hes1_by_scipy(p0, h, k1, nu):
    def slope(t, y):
        m, p1, p2 = y
        return [
            -0.03 * m + 1 / (1 + (p2 / p0) ** h),
            nu * m - (0.03 + k1) * p1,
            k1 * p1 - 0.03 * p2,
        ]

    return scipy_states(slope, [2, 5, 3], np.arange(30, 241, 30))[0]


@pytest.mark.parametrize(
    ("name", "ours", "by_scipy"),
    [
        ("sir", sir.log_infected_share, sir_by_scipy),
        ("lotka_volterra", lotka_volterra.log_populations, lotka_volterra_by_scipy),
        ("hes1", hes1.mrna_levels, hes1_by_scipy),
    ],
)
def test_odes_match_scipy_in_the_bulk_and_the_tails(name, ours, by_scipy, rng):
    prior = load_task(name).prior
    corners = prior.transform.inverse(3.5 * rng.choice([-1.0, 1.0], (8, prior.dim)))
    theta = np.vstack([prior.sample(4, rng), corners])
    # The tasks' own noise is at least 0.03 in these units.
    np.testing.assert_allclose(ours(theta), [by_scipy(*row) for row in theta], atol=1e-3)


def test_projectile_matches_euler_steps(rng, monkeypatch):
    monkeypatch.setattr(projectile, "HEIGHT_SD", 0)
    monkeypatch.setattr(projectile, "NOISE_SD", 0)
    height, distance, upward = 1.1, 0.0, 12 * np.sin(np.radians(40))
    while height > 0:
        upward -= 9.81 * 0.001
        height, distance = height + upward * 0.001, distance + 12 * np.cos(np.radians(40)) * 0.001
    assert load_task("projectile").simulate(np.array([[12.0, 40.0]]), rng) == pytest.approx(
        distance
    )
