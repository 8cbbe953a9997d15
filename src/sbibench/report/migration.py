"""Fills the columns that a `scores.csv` of version 0.6.0 or earlier lacks, from its notes."""

import glob
from contextlib import suppress
from functools import cache
from pathlib import Path

import pandas as pd

from sbibench.io.storage import DamagedError, load
from sbibench.jobs import TEST_PAIRS, score_folder
from sbibench.report.manifest import Manifest


def with_facts(scores: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    keys = ["task", "method", "metric", "note"]
    distinct = scores[keys].drop_duplicates()
    note, metric = distinct.note.str, distinct.metric.map(lambda m: manifest["metrics"][m]["name"])
    protocol = pd.Series(
        [
            manifest["tasks"][task].get("protocols", {}).get(label, "")
            for task, label in zip(distinct.task, distinct.metric, strict=True)
        ],
        distinct.index,
    ).str
    amortized = distinct.method.map(lambda m: manifest["methods"][m].get("amortized", True))
    facts = distinct.assign(
        p_value=_number(note.extract(r"(?:passes|fails): p = ([\d.]+)")),
        uses_true_likelihood=note.contains("uses the true likelihood"),
        effective_draws=_number(note.extract(r"only ([\d,]+) effective draws")),
        num_draws=_number(protocol.extract(r"^([\d,]+) draws")),
        own_test_pairs=protocol.contains("for sequential methods") & ~amortized,
        is_p_value=metric == "out_of_simulation",
    )
    scores = scores.merge(facts, "left", keys)
    return scores.assign(p_value=scores.p_value.mask(scores.pop("is_p_value"), scores.value))


def _number(found: pd.DataFrame) -> pd.Series:
    return found[0].str.replace(",", "").astype(float)


def score_files(scores: pd.DataFrame, fits: list[str], folder: Path) -> list[str]:
    """Per score, with its fit's file: the file that holds it, or "" if that is gone."""

    @cache
    def candidates(fit: str, metric: str) -> dict[tuple[str, float], str]:
        # A folder also keeps the scores of earlier fits, and of a metric's earlier code.
        found = {}
        for path in sorted((folder / score_folder(fit)).glob(f"{glob.escape(metric)}.*.npz")):
            with suppress(DamagedError):
                if (facts := load(path, facts_only=True).facts).get("fit") == fit:
                    for part, score in facts["scores"].items():
                        found[part, score.get("value")] = path.relative_to(folder).as_posix()
        return found

    return [
        candidates(fit, row.metric).get((row.observation or TEST_PAIRS, row.value), "")
        if fit
        else ""
        for row, fit in zip(scores.itertuples(), fits, strict=True)
    ]
