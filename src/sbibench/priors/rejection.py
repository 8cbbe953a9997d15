"""Rejection sampling from the part of a distribution that a restriction allows."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from sbibench.arrays import Array, Rng, array_digest, stream
from sbibench.errors import InferenceError

MIN_SHARE = 0.01
MIN_BLOCK, MAX_BLOCK = 500, 20_000
SHARE_ERROR = 0.005  # relative, so also the error of a log density that the share normalises
MAX_COUNTED_DRAWS = 200_000

Draw = Callable[[int, Rng], Array]  # (size, rng) → (size, dim)
Allowed = Callable[[Array], Array]  # (n, dim) → (n,)


def replace_forbidden(draws: Array, draw: Draw, allowed: Allowed) -> Array:
    """As many draws as were given, all allowed."""
    kept = []
    for block, num_kept, _ in _allowed_blocks(draws, draw, allowed):
        kept.append(block)
        if num_kept >= len(draws):
            break
    # In the layout of the draws if none is forbidden, since the order of sums follows it.
    return draws if len(kept) == 1 else np.concatenate(kept)[: len(draws)]


def share_allowed(draws: Array, draw: Draw, allowed: Allowed) -> float:
    """The allowed part's mass, from these draws and as many more as its precision needs."""
    for _, num_kept, num_drawn in _allowed_blocks(draws, draw, allowed):
        # The 4 keeps a short run without a rejection from passing for certainty.
        is_precise = num_drawn - num_kept + 4 <= SHARE_ERROR**2 * num_kept * num_drawn
        if is_precise or num_drawn >= MAX_COUNTED_DRAWS:
            break
    return num_kept / num_drawn


def check_share(share: float) -> None:
    if share < MIN_SHARE:
        raise InferenceError(
            f"The prior's restriction forbids {1 - share:.2%} of the method's mass, too much to "
            "draw from the rest."
        )


def _allowed_blocks(first: Array, draw: Draw, allowed: Allowed) -> Iterator[tuple[Array, int, int]]:
    """Each block's allowed rows, and how many were kept and drawn so far."""

    def further() -> Iterator[Array]:
        # A stream of its own leaves the caller's generator as it is without a restriction.
        rng = stream("rejection", array_digest(first))
        while True:
            yield draw(min(max(num_drawn, MIN_BLOCK), MAX_BLOCK), rng)

    num_kept = num_drawn = 0
    for block in chain([first], further()):
        kept = block[allowed(block)]
        num_kept, num_drawn = num_kept + len(kept), num_drawn + len(block)
        if num_drawn >= MAX_BLOCK:
            check_share(num_kept / num_drawn)
        yield kept, num_kept, num_drawn
