"""Opens a run of version 0.6.0, which kept its facts in notes and its draws with its fits."""

import glob
from contextlib import suppress
from functools import cache
from pathlib import Path

import pandas as pd

from sbibench.io.layout import TEST_PAIRS
from sbibench.io.storage import DamagedError, Record, load, stored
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


def arrays(folder: Path, fit: str, part: str) -> tuple[Record, Record]:
    """The data and the draws. A fit's file held a part for each data set, and named its source."""
    record = stored(folder / fit) or Record()
    source = stored(folder / record.facts.get("inputs", {}).get(part, "")) or Record()
    return source, Record(record.part(part))


def score_files(scores: pd.DataFrame, fits: list[str], folder: Path) -> list[str]:
    """Per score, with its fit's file: the file that holds it, or "" if that is gone."""

    @cache
    def candidates(fit: str, metric: str) -> dict[tuple[str, float], str]:
        # A folder also keeps the scores of earlier fits, and of a metric's earlier code.
        found = {}
        scored = folder / "arrays/score" / fit.removeprefix("arrays/fit/").rsplit(".", 2)[0]
        for path in sorted(scored.glob(f"{glob.escape(metric)}.*.npz")):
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
