"""An epidemic of susceptible, infected and recovered people (Lueckmann et al. 2021).

S′ = −βSI/P and I′ = βSI/P − γI, from one infected among P = 10⁶. On days 0, 17, …, 153,
1,000 people are tested: x_k ~ Binomial(1000, I/P).
"""

import math

import numpy as np
from scipy.special import gammaln

from sbibench import priors
from sbibench.arrays import Array, Rng
from sbibench.errors import InputError
from sbibench.ode import right_hand_side, solve_ode
from sbibench.task import Data, Task

POPULATION, NUM_TESTED = 1e6, 1000
DAYS = 17.0 * np.arange(10)


@right_hand_side
def _log_shares(state: Array, theta: Array, slope: Array) -> None:
    """In log(S/P) and log(I/P), so that a dying epidemic keeps its relative accuracy."""
    slope[0] = -theta[0] * math.exp(state[1])
    slope[1] = theta[0] * math.exp(state[0]) - theta[1]


def log_infected_share(theta: Array) -> Array:
    """(n, 2) → (n, 10)."""
    initial = np.log(np.array([POPULATION - 1, 1]) / POPULATION)
    return solve_ode(_log_shares, initial, theta, DAYS)[:, :, 1].clip(max=-1e-16)


class Sir(Task):
    prior = priors.log_normal(np.log([0.4, 0.125]), [0.5, 0.2])
    data = Data((10,), "counts")
    parameter_names = ("β", "γ")

    def simulate(self, theta: Array, rng: Rng) -> Array:
        share = np.exp(log_infected_share(theta))
        return np.where(np.isnan(share), np.nan, rng.binomial(NUM_TESTED, np.nan_to_num(share)))

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        log_share, negative = log_infected_share(theta), NUM_TESTED - x
        log_choices = gammaln(NUM_TESTED + 1) - gammaln(x + 1) - gammaln(negative + 1)
        log_mass = (log_choices + x * log_share + negative * np.log(-np.expm1(log_share))).sum(1)
        return np.where(np.isnan(log_mass), -np.inf, log_mass)

    def check_observation(self, x_o: Array) -> None:
        super().check_observation(x_o)
        if x_o.max() > NUM_TESTED:
            raise InputError(
                f"The observation is impossible under this task: it has {x_o.max():g} infected "
                f"among {NUM_TESTED} tested."
            )
