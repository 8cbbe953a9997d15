"""Germany's first wave of COVID-19: daily cases, recoveries and deaths (Radev et al. 2021, 2023).

A compartment model with four changes of the contact rate, reporting delays, a weekly rhythm and
Student-t noise; 34 parameters. The data are whole numbers of people, where the paper has real
thousands, so that a day without reports has a probability. The weekly phases are uniform, which is
within 1% of the paper's von Mises prior, and the third change follows the same ramp as the others.
"""

import numpy as np
from scipy import stats

from sbibench.arrays import Array, Rng
from sbibench.other_priors import Marginals
from sbibench.task import Data, Task

from ._case_counts import CHANNELS, parse_case_counts

POPULATION = 83e6
MAX_DELAY, LAST_CHANGE_DAY = 20, 81


def _log_normal(median: float, sd: float) -> object:
    return stats.lognorm(sd, scale=median)


def _each(name: str, labels: str, marginals: list[object]) -> dict[str, object]:
    return {name + label: marginal for label, marginal in zip(labels, marginals, strict=True)}


MARGINALS = {
    **_each("t", "₁₂₃₄", [stats.norm(*p) for p in [(8, 3), (15, 1), (22, 1), (66, 1)]]),
    **_each("Δ", "₁₂₃₄", [_log_normal(3, 0.3)] * 4),
    **_each("λ", "₀₁₂₃₄", [_log_normal(median, 0.5) for median in (1.2, 0.6, 0.3, 0.1, 0.1)]),
    **_each("f_", "IRD", [stats.beta(4.9395, 2.1169)] * 3),
    **_each("φ_", "IRD", [stats.uniform(-np.pi, 2 * np.pi)] * 3),
    **_each("L_", "IRD", [_log_normal(8, 0.2)] * 3),
    **_each("σ_", "IRD", [stats.expon(scale=5)] * 3),
    "E₀": stats.gamma(2, scale=30),
    "μ": _log_normal(1 / 8, 0.2),
    "α": stats.uniform(0.005, 0.895),
    "β": _log_normal(0.25, 0.3),
    "γ": _log_normal(1 / 6.5, 0.5),
    "η": _log_normal(1 / 3.2, 0.3),
    "ϑ": stats.uniform(1 / 14, 1 / 3 - 1 / 14),
    "d": stats.uniform(1 / 14, 1 / 3 - 1 / 14),
    "δ": stats.uniform(0.01, 0.29),
}
CHANGE, DURATION, CONTACT = slice(0, 4), slice(4, 8), slice(8, 13)
WEEKEND, PHASE, DELAY, NOISE = (slice(start, start + 3) for start in (13, 16, 19, 22))
RATES = slice(25, 34)


def _allowed(theta: Array) -> Array:
    """Each change starts after day 0 and ends before the next, and no delay is too long."""
    starts, durations = theta[..., CHANGE].round(), theta[..., DURATION].round()
    in_order = (durations >= 1) & (durations <= np.diff(starts, append=LAST_CHANGE_DAY))
    return (
        (starts[..., 0] > 0) & in_order.all(-1) & (theta[..., DELAY].round() <= MAX_DELAY).all(-1)
    )


def contact_rate(theta: Array, day: int) -> Array:
    """(n,). A change takes `duration` days, both ends included."""
    since, duration = day - theta[:, CHANGE].round(), theta[:, DURATION].round()
    done = np.where(duration > 1, (since / (duration - 1).clip(1)).clip(0, 1), since >= 0)
    return theta[:, CONTACT][:, 0] + (done * np.diff(theta[:, CONTACT])).sum(1)


def daily_flows(theta: Array, num_days: int) -> Array:
    """New detections, recoveries and deaths from day −20 on, (n, 20 + num_days, 3)."""
    first, mu, alpha, beta, gamma, eta, vartheta, d, delta = theta[:, RATES].T
    exposed = first.round().clip(1)
    state = np.stack([POPULATION - exposed, exposed, 0 * exposed, 0 * exposed])
    flows = []
    for day in range(-MAX_DELAY, num_days):
        susceptible, exposed, carriers, infected = state
        new = contact_rate(theta, day) * susceptible * (carriers + beta * infected) / POPULATION
        detected = (1 - alpha) * eta * carriers
        recovered, dead = (1 - delta) * mu * infected, delta * d * infected
        flows.append([detected, recovered, dead])
        change = [
            -new,
            new - gamma * exposed,
            gamma * exposed - detected - alpha * vartheta * carriers,
            detected - recovered - dead,
        ]
        state = (state + change).clip(0, POPULATION)
    return np.transpose(flows, (2, 0, 1))


class Covid(Task):
    parameter_names = tuple(MARGINALS)

    def __init__(self, num_days: int = 81) -> None:
        self.prior = Marginals(list(MARGINALS.values()), _allowed)
        self.data = Data((num_days, len(CHANNELS)), "counts", "series")

    def simulate(self, theta: Array, rng: Rng) -> Array:
        days = np.arange(self.data.shape[0])[:, None]
        delay = theta[:, None, DELAY].round().clip(0, MAX_DELAY).astype(int)
        mean = np.take_along_axis(daily_flows(theta, len(days)), MAX_DELAY + days - delay, axis=1)
        rhythm = np.abs(np.sin(np.pi * days / 7 - theta[:, None, PHASE] / 2))
        mean = mean * (1 - (1 - theta[:, None, WEEKEND]) * (1 - rhythm))
        x = mean + theta[:, None, NOISE] * np.sqrt(mean) * rng.standard_t(4, mean.shape)
        return x.clip(0).round().reshape(len(theta), -1)

    def parse_observation(self, text: str) -> Array | None:
        return parse_case_counts(text, self.data.shape[0])
