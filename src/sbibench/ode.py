"""A compiled, batched ODE solver: the adaptive 5(4) pair of Dormand and Prince (1980)."""

from collections.abc import Callable

import numba
import numpy as np

from sbibench.arrays import Array

RightHandSide = Callable[[Array, Array, Array], None]

TOLERANCE = 1e-8
MAX_STEPS = 20_000

_VECTOR = numba.float64[::1]
_SIGNATURE = numba.void(_VECTOR, _VECTOR, _VECTOR)
_STAGES = np.array([
    [1 / 5, 0, 0, 0, 0, 0],
    [3 / 40, 9 / 40, 0, 0, 0, 0],
    [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
])  # fmt: skip
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])


def right_hand_side(function: RightHandSide) -> RightHandSide:
    """Compiles `function(state, theta, slope)`, which writes d state/dt into `slope`."""
    return numba.njit(_SIGNATURE, cache=True, error_model="numpy")(function)


def solve_ode(function: RightHandSide, initial: Array, theta: Array, times: Array) -> Array:
    """States (n, len(times), len(initial)) from t = 0. A row whose solve fails is all NaN."""
    return _compiled(function, *(np.array(a, float, order="C") for a in (initial, theta, times)))


def _solve_rows(function: RightHandSide, initial: Array, theta: Array, times: Array) -> Array:
    dim = len(initial)
    states = np.empty((len(theta), len(times), dim))
    state, trial, slope, slopes = np.empty(dim), np.empty(dim), np.empty(dim), np.empty((7, dim))
    for row in range(len(theta)):
        parameters = theta[row]
        state[:] = initial
        function(state, parameters, slope)
        slopes[0] = slope
        time, step, saved = 0.0, times[-1] * 1e-3, 0
        for _ in range(MAX_STEPS):
            if time >= times[saved]:
                states[row, saved] = state
                saved += 1
                if saved == len(times):
                    break
            length = min(step, times[saved] - time)
            for stage in range(6):
                for i in range(dim):
                    change = 0.0
                    for earlier in range(stage + 1):
                        change += _STAGES[stage, earlier] * slopes[earlier, i]
                    trial[i] = state[i] + length * change
                function(trial, parameters, slope)
                for i in range(dim):
                    slopes[stage + 1, i] = slope[i]
            error = 1e-20  # squared, in units of the tolerance
            for i in range(dim):
                change = 0.0
                for stage in range(7):
                    change += _ERROR[stage] * slopes[stage, i]
                error += (length * change / (TOLERANCE * (1 + abs(state[i])))) ** 2 / dim
            if error <= 1:
                time = times[saved] if length < step else time + length
                for i in range(dim):
                    state[i], slopes[0, i] = trial[i], slope[i]
                if length == step:
                    step *= min(5.0, 0.9 * error**-0.1)
            else:  # also after an overflow, when the error is NaN
                step = length * (0.9 * error**-0.1 if error < 1e6 else 0.2)
        if saved < len(times):
            states[row] = np.nan
    return states


# Typed by signature, so that one cached solver serves every right-hand side.
_compiled = numba.njit(
    (numba.types.FunctionType(_SIGNATURE), _VECTOR, numba.float64[:, ::1], _VECTOR),
    cache=True,
    error_model="numpy",
)(_solve_rows)
