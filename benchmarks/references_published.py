"""Our references against sbibm's on its 100 published observations, and against known evidences."""

import argparse
from pathlib import Path

from _shared import STANDARD_TASKS, score, show

import numpy as np

from sbibench.arrays import stream
from sbibench.io.published import open_wheel, published_observations, published_reference
from sbibench.plugins import load_task
from sbibench.reference import certified_reference

# Of observations 1 and 2, by closed forms, quadrature, and rejection or importance sampling.
LOG_EVIDENCES = {
    "gaussian_linear": (-8.071, -6.750),
    "gaussian_linear_uniform": (-9.776, -10.713),
    "gaussian_mixture": (-6.153, -6.040),
    "two_moons": (-0.693, -0.693),
    "slcp": (-20.83, -25.02),
    "bernoulli_glm": (-28.42, -40.07),
    "bernoulli_glm_raw": (-28.42, -40.07),
    "sir": (-15.75, -21.81),
    "lotka_volterra": (-7.86, -18.77),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sbibm-wheel", type=Path)
wheel, rows = open_wheel(parser.parse_args().sbibm_wheel), []
observations = published_observations(wheel)
for name in STANDARD_TASKS:
    task, c2sts, evidences = load_task(name), [], []
    for number, x_o in enumerate(observations[name], 1):
        solution, _ = certified_reference(task, x_o, stream("reference", name, str(number)))
        c2sts.append(score("c2st", solution.draws, published_reference(wheel, name, number))[0])
        evidences.append(solution.log_evidence)
    gap = (
        np.abs(np.subtract(evidences[:2], LOG_EVIDENCES[name])).max()
        if name in LOG_EVIDENCES
        else None
    )
    rows.append([name, np.mean(c2sts), max(c2sts), np.argmax(c2sts) + 1, gap])
show(rows, ["task", "mean c2st", "largest", "on observation", "log evidence gap"], ".3f")
