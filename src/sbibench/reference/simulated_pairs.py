"""Checks a task's likelihood against its simulator. Two runs on a wrong likelihood would agree.

A simulated pair's θ is an exact posterior draw for its x. So a random walk from there, accepted by
Barker's rule, climbs the posterior as often as it descends. A factor in x alone cancels.
"""

from weakref import WeakValueDictionary

import numpy as np
from scipy.special import expit

from sbibench.arrays import Array, stream
from sbibench.errors import InferenceError
from sbibench.reference.scouts import log_joint_unbounded
from sbibench.task import Task

NUM_PAIRS, NUM_STEPS = 250, 12
SMALLEST_STEP = 1e-3  # in the prior's standard deviations
# Of the moves up over those down, or the reverse. It lets a close approximation pass.
MAX_RATIO, MAX_Z = 1.15, 5.0

_checked_tasks: WeakValueDictionary[int, Task] = WeakValueDictionary()


def check_likelihood(task: Task) -> None:
    """Once for each task."""
    if not task.has_likelihood or id(task) in _checked_tasks:
        return
    rng, transform = stream("simulated pairs"), task.prior.transform
    theta, x = task.successful_pairs(NUM_PAIRS, rng)
    z, x = transform.forward(theta), x.repeat(NUM_STEPS, axis=0)
    sizes = np.tile(np.geomspace(SMALLEST_STEP, 2, NUM_STEPS), NUM_PAIRS)[:, None]
    start = z.repeat(NUM_STEPS, axis=0)
    end = start + sizes * rng.standard_normal(start.shape)
    with np.errstate(all="ignore"):
        before = _log_posterior(task, z, x[::NUM_STEPS]).repeat(NUM_STEPS)
        gain = np.nan_to_num(_log_posterior(task, end, x) - before)
    moves = expit(gain) * np.tanh(gain)
    if _is_unbalanced(moves):
        raise InferenceError(
            "The task's likelihood contradicts its simulator: it fits the parameters behind "
            f"simulated data too {'badly' if moves.sum() > 0 else 'well'}, as if a variance stood "
            "for a standard deviation. `sbibench check task` tells more."
        )
    _checked_tasks[id(task)] = task


def _log_posterior(task: Task, z: Array, x: Array) -> Array:
    return log_joint_unbounded(
        task.prior, z, lambda theta, rows: task.log_likelihood(theta, x[rows])
    )


def _is_unbalanced(moves: Array) -> bool:
    up, down = (part.clip(0).reshape(NUM_PAIRS, NUM_STEPS).sum(1) for part in (moves, -moves))
    excess = np.array([up - MAX_RATIO * down, down - MAX_RATIO * up])
    return bool((excess.sum(1) > MAX_Z * np.sqrt(NUM_PAIRS * excess.var(1) + 1)).any())
