"""Training, sampling and C2ST, beside stock sbi and sbibm's classifier, on one thread.

Both sides get the same simulations and observations, and both classifiers score both sides.
`c2st_sbibm`, which is slow, scores the first observation only.
"""

import argparse

from _shared import fitted, fresh_observations, score, show, timed

import numpy as np

from sbibench.arrays import stream
from sbibench.plugins import load_task
from sbibench.reference import certified_reference

RIVALS = {"npe": [("sbi_npe", {}), ("sbi_npe", {"flow": "maf"})], "nle": [("sbi_nle", {})]}


def measure(method, settings, task_name, budget, cases):
    fit, train_seconds = fitted(method, task_name, budget, **settings)
    sampled = [timed(fit.posterior, x_o, 10_000, stream(k)) for k, (x_o, _) in enumerate(cases)]
    pairs = [(p.draws, reference) for (p, _), (_, reference) in zip(sampled, cases, strict=True)]
    c2st, c2st_seconds = np.mean([score("c2st", *pair) for pair in pairs], axis=0)
    sample_seconds = np.mean([seconds for _, seconds in sampled])
    return [train_seconds, sample_seconds, c2st, c2st_seconds, *score("c2st_sbibm", *pairs[0])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["two_moons", "slcp"])
    parser.add_argument("--budget", type=int, default=10_000)
    parser.add_argument("--observations", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.tasks:
        task, rows = load_task(name), []
        cases = [
            (x_o, certified_reference(task, x_o, stream("reference"))[0].draws)
            for x_o in fresh_observations(name, arguments.observations)
        ]
        for method, rivals in RIVALS.items():
            ours = measure(method, {}, name, arguments.budget, cases)
            rows.append([name, method, *ours, None])
            for rival, settings in rivals:
                theirs = measure(rival, settings, name, arguments.budget, cases)
                label = " ".join([rival, *settings.values()])
                rows.append([name, label, *theirs, sum(theirs[:2]) / sum(ours[:2])])
        headers = "train (s)", "sample (s)", "c2st", "(s)", "c2st_sbibm", "(s)", "times ours"
        show(rows, ["task", "method", *headers])


if __name__ == "__main__":
    main()
