"""What `sbibench report` costs on a million rows of scores, with every table and figure."""

import json
import tempfile
from pathlib import Path

from _shared import isolated, show, timed

import pandas as pd

from sbibench.arrays import stream
from sbibench.report import write_merged

SIZES = {"task": 20, "method": 25, "budget": 4, "seed": 10, "observation": 10, "metric": 5}


def write_run(folder):
    levels = {key: [f"{key}_{k}" for k in range(size)] for key, size in SIZES.items()}
    levels |= {"budget": [10**k for k in range(3, 3 + SIZES["budget"])]}
    levels |= {key: range(1, SIZES[key] + 1) for key in ("seed", "observation")}
    scores = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    scores = scores.assign(value=stream().uniform(0.5, 1, len(scores)), status="ok", note="")
    runs = scores.iloc[:, :4].drop_duplicates().assign(observation="", status="ok", file="")
    manifest = {"format": 1, "study": None} | {
        f"{kind}s": {name: {"name": name, "ideal": 0.5} for name in levels[kind]}
        for kind in ("task", "method", "metric")
    }
    (folder / "tables").mkdir()
    scores.to_csv(folder / "scores.csv", index=False)
    runs.assign(train_seconds=runs.budget / 1000).to_csv(folder / "runs.csv", index=False)
    (folder / "tables/manifest.json").write_text(json.dumps(manifest))
    return len(scores)


def seconds(folder):
    return timed(write_merged, [folder], folder / "out", [], False)[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        size = write_run(Path(name))
        show([[f"{size:,}", *isolated(seconds, Path(name))]], ["rows", "seconds", "peak MB"], ".0f")
