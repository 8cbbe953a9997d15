"""`c2st` beside `c2st_sbibm` on real methods' draws for all ten standard tasks, on one thread."""

from _shared import STANDARD_TASKS, fitted, fresh_observations, score, show

import numpy as np

from sbibench.arrays import stream
from sbibench.reference import certified_reference

FITS = [("npe", 10_000), ("nle", 1000)]

rows = []
for name in STANDARD_TASKS:
    for (method, budget), x_o in zip(FITS, fresh_observations(name, len(FITS)), strict=True):
        (fit, _), rng = fitted(method, name, budget), stream(name, method)
        reference = certified_reference(fit.task, x_o, rng)[0].draws
        draws = rng.permutation(np.unique(fit.posterior(x_o, 11_000, rng).draws, axis=0))[:10_000]
        (ours, our_time), (theirs, their_time) = (
            score(m, draws, reference) for m in ("c2st", "c2st_sbibm")
        )
        rows.append(
            [name, f"{method}, {budget:,}", ours, theirs, ours - theirs, our_time, their_time]
        )
show(
    rows,
    ["task", "draws", "c2st", "c2st_sbibm", "difference", "(s)", "(s)"],
    ["", "", ".3f", ".3f", "+.3f", ".1f", ".1f"],
)
ours, theirs = np.sum([row[-2:] for row in rows], axis=0)
print(f"In total {ours:.0f} s against {theirs:.0f} s: {theirs / ours:.1f} times faster.")
