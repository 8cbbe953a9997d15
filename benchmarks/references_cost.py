"""Processor seconds of a certified reference, as the mean over each task's ten observations."""

import argparse

from _shared import show, timed

import numpy as np

from sbibench.arrays import array_digest, stream
from sbibench.folders import WORKFLOW
from sbibench.plugins import available, load_task
from sbibench.reference import certified_reference


def examine(name):
    task = load_task(name)
    task.log_likelihood(*task.successful_pairs(2, stream("compile")))
    observations = np.loadtxt(WORKFLOW / f"tasks/observations/{name}.csv", delimiter=",", ndmin=2)
    draws, seconds = [], []
    for number, x_o in enumerate(observations, 1):
        rng = stream("reference", name, str(number))
        (solution, _), time = timed(certified_reference, task, x_o, rng)
        draws.append(solution.draws)
        seconds.append(time)
    return [name, np.mean(seconds), max(seconds), array_digest(np.stack(draws))[:8]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    with_reference = sorted(available("task").keys() - {"covid", "fashion_mnist"})
    parser.add_argument("tasks", nargs="*", default=with_reference)
    rows = [examine(name) for name in parser.parse_args().tasks]
    show(rows, ["task", "mean (s)", "worst (s)", "digest of the draws"])
