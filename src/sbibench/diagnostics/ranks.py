"""The rank test behind every calibration metric.

If a method is exact, a test pair's true θ is exchangeable with its S draws, so its rank among them
is uniform on 0…S in any quantity. The band is that of Säilynoja, Bürkner and Vehtari (2022). Its
level is set by letting a random draw play the true θ, which is exact for dependent quantities too.
"""

import numpy as np
from scipy.special import bdtr

from sbibench.arrays import Array, Rng
from sbibench.errors import InputError
from sbibench.metric import LEVEL, Score

NUM_NULL_SAMPLES = 999


def with_truth(truth: Array, draws: Array) -> Array:
    """(M, …) and (M, S, …) → (M, 1 + S, …), the truth first."""
    if draws.ndim < 2 or truth.shape != draws.shape[:1] + draws.shape[2:]:
        raise InputError(f"Draws of shape {draws.shape} do not fit true values of {truth.shape}.")
    return np.concatenate([truth[:, None], draws], axis=1)


def rank_test(quantities: Array, rng: Rng) -> Score:
    """Takes (M, 1 + S, Q), the truth first. The value is the largest gap of an ECDF."""
    num_pairs, num_ranks, num_quantities = quantities.shape
    tie_break = rng.random(quantities.shape)
    ranks = np.lexsort((tie_break, quantities), axis=1).argsort(axis=1)

    levels = np.arange(1, num_ranks) / num_ranks  # ranks are discrete, so no other grid is valid
    counts = np.arange(num_pairs + 1)[:, None]
    tail = np.minimum(
        bdtr(counts, num_pairs, levels), bdtr(num_pairs - counts, num_pairs, 1 - levels)
    )

    def counts_below(player: Array | int) -> Array:
        """(Q, S): how many pairs rank this player below each level."""
        cells = ranks[np.arange(num_pairs), player] + num_ranks * np.arange(num_quantities)
        histogram = np.bincount(cells.ravel(), minlength=num_ranks * num_quantities)
        return histogram.reshape(num_quantities, num_ranks).cumsum(1)[:, :-1]

    def smallest_tail(player: Array | int) -> float:
        return tail[counts_below(player), np.arange(num_ranks - 1)].min()

    players = rng.integers(num_ranks, size=(NUM_NULL_SAMPLES, num_pairs))
    null = np.sort([smallest_tail(player) for player in players])
    p_value = (1 + (null <= smallest_tail(0)).sum()) / (1 + NUM_NULL_SAMPLES)
    inside = tail >= null[round(LEVEL * (1 + NUM_NULL_SAMPLES)) - 1]
    band = np.stack([inside.argmax(0), num_pairs - inside[::-1].argmax(0)]) / num_pairs - levels
    curves = counts_below(0) / num_pairs - levels
    verdict = "passes" if p_value > LEVEL else "fails"
    note = f"{verdict}: p = {p_value:.3f} over {num_pairs} test pairs"
    return Score(float(np.abs(curves).max()), note, float(p_value), curves, band)


def calibration_errors(truth: Array, draws: Array) -> Array:
    """(M, dim) and (M, S, dim) → (dim,): the median of |coverage − level| of central intervals."""
    levels = np.linspace(0.005, 0.995, 20)[:, None]
    # The truth's rank is uniform on 0…S, and each rank stands for an equal part of [0, 1].
    rank, num_ranks = (draws < truth[:, None]).sum(1), draws.shape[1] + 1
    coverages = [
        (
            (num_ranks * (1 + level) / 2 - rank).clip(0, 1)
            - (num_ranks * (1 - level) / 2 - rank).clip(0, 1)
        ).mean(0)
        for level in levels
    ]
    return np.median(np.abs(coverages - levels), axis=0)
