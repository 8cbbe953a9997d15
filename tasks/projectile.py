"""Speed and angle of a throw, from where it lands (after a 2023 talk by Kagan).

The ball starts at the height H ~ N(1.1, 0.3²) and flies in Euler steps of 1 ms. x is its range
plus N(0, 0.25²). The prior, U(5, 20) m/s and U(5, 80) degrees, and g = 9.81 are our choices.
"""

import numpy as np
from scipy.special import log_ndtr

from sbibench import priors
from sbibench.arrays import Array, Rng, log_normal
from sbibench.task import Data, Task

GRAVITY, STEP = 9.81, 0.001
HEIGHT, HEIGHT_SD, NOISE_SD = 1.1, 0.3, 0.25
MAX_HEIGHT = HEIGHT + 7 * HEIGHT_SD
NUM_NODES = 64


def _velocity(theta: Array) -> tuple[Array, Array]:
    """Horizontal and vertical speed, (n, 1) each. Euler steps lose half a step of the latter."""
    speed, angle = theta[:, :1], np.radians(theta[:, 1:])
    return speed * np.cos(angle), speed * np.sin(angle) - GRAVITY * STEP / 2


def _flight_time(upward: Array, height: Array | float) -> Array:
    return (upward + np.sqrt(upward**2 + 2 * GRAVITY * height)) / GRAVITY


class Projectile(Task):
    prior = priors.uniform([5, 5], [20, 80])
    data = Data((1,))
    parameter_names = ("speed", "angle")

    def simulate(self, theta: Array, rng: Rng) -> Array:
        forward, upward = _velocity(theta)
        height = rng.normal(HEIGHT, HEIGHT_SD, (len(theta), 1)).clip(0)
        num_steps = np.where(height > 0, np.ceil(_flight_time(upward, height) / STEP), 0)
        return rng.normal(forward * STEP * num_steps, NOISE_SD)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        """The midpoint rule over the flight time, with rounding up taken as half a step."""
        forward, upward = _velocity(theta)
        earliest, latest = _flight_time(upward, 0.0), _flight_time(upward, MAX_HEIGHT)
        width = (latest - earliest) / NUM_NODES
        time = earliest + width * (np.arange(NUM_NODES) + 0.5)  # (n, nodes)
        log_terms = log_normal(time * (GRAVITY / 2 * time - upward), HEIGHT, HEIGHT_SD)
        log_terms += log_normal(x, forward * (time + STEP / 2), NOISE_SD)
        peak = log_terms.max(1, keepdims=True)
        height_per_node = (GRAVITY * time - upward) * width
        flown = peak[:, 0] + np.log((np.exp((log_terms - peak).clip(-60)) * height_per_node).sum(1))
        grounded = log_ndtr(-HEIGHT / HEIGHT_SD) + log_normal(x[:, 0], 0.0, NOISE_SD)
        return np.logaddexp(flown, grounded)
