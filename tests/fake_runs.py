"""Folders like a run's, with scores whose truth is known."""

import itertools
import json

import pandas as pd

from sbibench.arrays import stream
from sbibench.report.results import CELL

TRAITS = {
    "snle": {"amortized": False},
    "exact": {"control": True},
    "npe_sc": {"uses_likelihood": True},
}


def write_run(folder, means, tasks=("slcp",), seeds=3, observations=10, metric="c2st", edit=None):
    """Observations differ far more than methods do, as they really do."""
    rows = [
        [
            task,
            method,
            1000,
            seed,
            str(k),
            metric,
            mean + 0.02 * k + stream(task, method, seed, k).normal(0, 0.002),
            "ok",
            "",
        ]
        for task, (method, mean), seed in itertools.product(tasks, means.items(), range(seeds))
        for k in range(1, observations + 1)
    ]
    scores = pd.DataFrame(rows, columns=[*CELL, "metric", "value", "status", "note"])
    runs = scores.drop_duplicates(CELL[:4])[CELL].assign(
        observation="", status="ok", file="", train_seconds=2
    )
    entry = {"settings": {}, "version": "1"}
    known = {str(k): ["sbibm", f"digest {k}"] for k in range(1, observations + 1)}
    manifest = {
        "format": 1,
        "study": None,
        "tasks": {
            t: entry | {"name": t, "observations": known, "protocols": {metric: "10,000 draws"}}
            for t in tasks
        },
        "methods": {m: entry | {"name": m, "amortized": True} | TRAITS.get(m, {}) for m in means},
        "metrics": {metric: entry | {"name": metric, "ideal": 0.5}},
    }
    if edit:
        edit(scores, manifest)
    (folder / "tables").mkdir(parents=True)
    scores.to_csv(folder / "scores.csv", index=False)
    runs.to_csv(folder / "runs.csv", index=False)
    (folder / "tables/manifest.json").write_text(json.dumps(manifest))
    return folder
