"""Runs in a folder that holds the problem's files, and writes draws/1.csv, draws/2.csv, …"""

import json
import math
import random
import statistics
from pathlib import Path


def read(name: str) -> list[list[float]]:
    return [list(map(float, line.split(","))) for line in Path(name).read_text().splitlines()]


problem = json.loads(Path("problem.json").read_text())
# A simulation that has failed holds NaN.
pairs = [
    (t, x) for t, x in zip(read("theta.csv"), read("x.csv"), strict=True) if math.isfinite(sum(x))
]
scales = [statistics.pstdev(column) or 1 for column in zip(*(x for _, x in pairs), strict=True)]


def scaled(x: list[float]) -> list[float]:
    return [value / scale for value, scale in zip(x, scales, strict=True)]


points = [scaled(x) for _, x in pairs]
# Where the prior forbids some values, the harness picks the draws from a surplus of candidates.
folder, surplus = ("candidates", 5) if problem["prior"]["restricted"] else ("draws", 1)
questions = zip(read("observations.csv"), problem["num_draws"], problem["draw_seeds"], strict=True)
for number, (x_o, num_draws, seed) in enumerate(questions, 1):
    rng, target = random.Random(seed), scaled(x_o)
    order = sorted(range(len(pairs)), key=lambda row: math.dist(points[row], target))
    nearest = [pairs[row][0] for row in order[: problem["settings"]["num_kept"]]]
    with Path(f"{folder}/{number}.csv").open("w") as file:
        for _ in range(surplus * num_draws):
            # A point between two of them is new, and within the prior's bounds.
            (first, second), share = rng.sample(nearest, 2), 0.2 * rng.random()
            print(
                *(a + share * (b - a) for a, b in zip(first, second, strict=True)),
                sep=",",
                file=file,
            )
