"""The spiking neuron, seen through its sufficient statistics (Lueckmann et al. 2021).

x = Xᵀy for the spikes y of `bernoulli_glm_raw`: their count, then the spike-triggered sums.
"""

import numpy as np
from scipy.optimize import lsq_linear

from sbibench.arrays import Array, Rng
from sbibench.errors import InputError
from sbibench.task import Data

from .bernoulli_glm_raw import DESIGN, BernoulliGlmRaw, log_likelihood_of_summary


class BernoulliGlm(BernoulliGlmRaw):
    data = Data((10,))
    no_learned_evidence = "the summary has mass on an irregular set, not a density"

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return super().simulate(theta, rng) @ DESIGN

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        return log_likelihood_of_summary(theta, x)

    def check_observation(self, x_o: Array) -> None:
        """The likelihood is finite for any summary, so it cannot expose an impossible one."""
        super().check_observation(x_o)
        nearest = lsq_linear(DESIGN.T, x_o, bounds=(0, 1), method="bvls")
        # The slack admits sums that were rounded to two decimals.
        if x_o[0] != np.round(x_o[0]) or np.abs(nearest.fun).max() > 0.02:
            raise InputError(
                "The observation is impossible under this task: no spike train has this count "
                "and these spike-triggered sums."
            )
