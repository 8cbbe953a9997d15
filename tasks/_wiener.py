"""First passages of a Wiener process between two boundaries. θ is (v, a, t₀, w)."""

import math

import numba
import numpy as np

from sbibench.arrays import Array, Rng

# Below this u = t/a² the small-time series is used. Either then errs by under 10⁻⁹ of its value.
SERIES_SWITCH = 0.25
STEP_SHARE = 1 / 400  # of a²


@numba.njit(cache=True)
def _log_lower(t: float, v: float, a: float, w: float) -> float:
    """The log density of ending at the lower boundary at the time t (Navarro and Fuss 2009)."""
    u, total = t / a**2, 0.0
    if u < SERIES_SWITCH:
        for k in range(-2, 2):
            exponent = -2 * k * (w + k) / u  # beside the term of k = 0, so that none underflows
            total += (w + 2 * k) * math.exp(exponent) if exponent > -30 else 0.0
        log_series = math.log(total / math.sqrt(2 * math.pi * u**3) / a**2) - w**2 / (2 * u)
    else:
        for k in range(1, 5):
            exponent = -(k**2 - 1) * math.pi**2 * u / 2
            total += k * math.exp(exponent) * math.sin(k * math.pi * w) if exponent > -30 else 0.0
        log_series = math.log(math.pi * total / a**2) - math.pi**2 * u / 2
    return log_series - v * a * w - v**2 * t / 2


@numba.njit(cache=True)
def log_likelihood(theta: Array, x: Array) -> Array:
    """(n, 4) and (n or 1, trials) → (n,)."""
    total = np.zeros(len(theta))
    for row in range(len(theta)):
        v, a, delay, w = theta[row, 0], theta[row, 1], theta[row, 2], theta[row, 3]
        for trial in x[row % len(x)]:
            t = abs(trial) - delay
            if t <= 0:
                total[row] = -np.inf
                break
            total[row] += _log_lower(t, v, a, w) if trial < 0 else _log_lower(t, -v, a, 1 - w)
    return total


@numba.njit(cache=True)
def trials(theta: Array, num_trials: int, rng: Rng) -> Array:
    """(n, 4) → (n, num_trials).

    Between two steps the path is a Brownian bridge, whose crossing and its time are drawn exactly.
    Plain Euler steps would miss crossings, and make every trial too slow.
    """
    x = np.empty((len(theta), num_trials))
    for row in range(len(theta)):
        v, a, delay, w = theta[row]
        step = STEP_SHARE * a**2
        for trial in range(num_trials):
            position, time = w * a, delay
            while True:
                ahead = position + v * step + math.sqrt(step) * rng.standard_normal()
                upper = position + ahead > a  # the other boundary is ten steps' spread away
                before, after = (a - position, a - ahead) if upper else (position, ahead)
                exponent = 2 * before * after / step
                if exponent < 25 and rng.standard_exponential() > exponent:
                    break
                position, time = ahead, time + step
            ratio = rng.wald(before / max(abs(after), 1e-9), before**2 / step)
            x[row, trial] = (time + step * ratio / (1 + ratio)) * (1 if upper else -1)
    return x
