"""`c2st` of 10,000 draws that are copies of fewer, against a standard normal. Rows should fall."""

from _shared import score, show

import numpy as np

from sbibench.arrays import stream

SIZE = 10_000
REPEATS = {25: 4, 100: 2, 400: 1, 2000: 1, SIZE: 1}  # by the number of distinct draws


def split_in_two(z):
    sides = stream("sides").permutation(np.resize([-1, 1], len(z)))
    return np.column_stack([0.3 * z[:, 0] + 0.954 * sides, z[:, 1:]])


CASES = {
    "equal": lambda z: z,
    "shifted": lambda z: z + 1.2 / np.sqrt(z.shape[1]),
    "wide": lambda z: z * np.exp(0.85 / np.sqrt(z.shape[1])),
    "very wide": lambda z: z * np.exp(2.5 / np.sqrt(z.shape[1])),
    "one sd × 0.3": lambda z: np.column_stack([0.3 * z[:, 0], z[:, 1:]]),
    "two modes, equal moments": split_in_two,
}


def value(name, dim, distinct, repeat):
    rng = stream("few draws", name, dim, distinct, repeat)
    draws = CASES[name](rng.standard_normal((distinct, dim))).repeat(SIZE // distinct, 0)
    return score("c2st", draws, rng.standard_normal((SIZE, dim)))[0]


rows = [
    [name, dim, *(np.mean([value(name, dim, n, k) for k in range(REPEATS[n])]) for n in REPEATS)]
    for dim in (2, 10)
    for name in CASES
]
show(rows, ["draws", "dimensions", *(f"{n:,} distinct" for n in REPEATS)], ".3f")
