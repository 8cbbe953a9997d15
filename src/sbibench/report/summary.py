"""From scores to the cells of tables: means, intervals, failures and who is best."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd

from sbibench.arrays import Array
from sbibench.method import TRUE_LIKELIHOOD
from sbibench.plan import FEWER_PAIRS
from sbibench.ranks import FAILS
from sbibench.report import intervals
from sbibench.report.manifest import Manifest

FAILURES = ["failed", "timeout"]
OF_FILES = ", your files"
COLUMNS = [
    "panel", "task", "budget", "metric", "method", "mean", "margin", "seeds", "observations",
    "fits", "scores", "failed", "timed_out", "rejected", "true_likelihood", "competes",
    "shortfall", "best",
]  # fmt: skip


def summarise(scores: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """A row per panel, budget, metric and method. A cell with any score missing has no mean.

    `shortfall` is lower for a better mean, and infinite after a failure or a gap, so that no
    method gains by failing on hard cases. Only methods that `compete` are ranked, or can be `best`.
    """
    codes, notes = pd.factorize(scores.note)
    scores = scores.assign(
        ok=scores.status == "ok",
        failed=scores.status.isin(FAILURES),
        timed_out=scores.status == "timeout",
        rejected=notes.str.contains(FAILS)[codes],
        true_likelihood=notes.str.contains(TRUE_LIKELIHOOD)[codes],
    )
    parts = []
    for panel, task, rows in _panels(scores):
        columns = {name: column.to_numpy() for name, column in rows.items()}
        for (budget, metric), index in rows.groupby(
            ["budget", "metric"], sort=False
        ).indices.items():
            cells = _cells(
                {name: column[index] for name, column in columns.items()}, manifest, task, metric
            )
            shared = {"panel": panel, "task": task, "budget": budget, "metric": metric}
            parts.append(
                cells | {key: [value] * len(cells["method"]) for key, value in shared.items()}
            )
    summary = pd.DataFrame(
        {name: np.concatenate([part[name] for part in parts]) for name in COLUMNS}
    )
    return summary.assign(text=list(map(_text, summary.itertuples())))


def fullest(summary: pd.DataFrame, most: Literal["methods", "observations"]) -> pd.DataFrame:
    """Each task once per budget, by its panel with the most of these, and without users' files."""
    summary = summary[~summary.panel.str.contains(OF_FILES)]
    keys = ["budget", "task", "panel"]
    sizes = (
        summary.assign(
            method=summary.method.where(summary.observations > 0),
            observations=summary.observations * summary.competes,
        )
        .groupby(keys, sort=False, as_index=False)
        .agg(methods=("method", "nunique"), observations=("observations", "max"))
    )
    chosen = sizes.sort_values(most, kind="stable").drop_duplicates(keys[:2], keep="last")
    return summary.merge(chosen[keys])


def _panels(scores: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Sets of rows whose methods share their observations. Users' files are never averaged in."""
    for task, rows in scores.groupby("task", sort=False):
        over_pairs, of_file = rows.observation == "", rows.observation.str.startswith("file_")
        only_files = of_file.any() and (over_pairs | of_file).all()
        if not only_files:
            yield from _by_observations(task, task, rows[~of_file])
        if of_file.any():
            yield from _by_observations(task + OF_FILES, task, rows[of_file | only_files])


def _by_observations(
    name: str, task: str, rows: pd.DataFrame
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """For each set of observations that a method has, the methods that have all of it."""
    units = rows.groupby(["method", "budget", "metric"], sort=False)
    own = [frozenset(part) - {""} for part in units.observation.unique()]
    if len(sets := set(filter(None, own))) <= 1:
        yield name, task, rows
        return
    sets |= set(filter(None, [frozenset.intersection(*sets)]))
    for chosen in sorted(sets, key=lambda part: (len(part), sorted(part))):
        has_all = np.array([not part or part >= chosen for part in own])[units.ngroup()]
        yield (
            f"{name}, observations {_numbers(chosen)}",
            task,
            rows[has_all & rows.observation.isin(["", *chosen])],
        )


def _numbers(observations: frozenset[str]) -> str:
    if len(observations) > 3 and observations == {str(k + 1) for k in range(len(observations))}:
        return f"1 to {len(observations)}"
    return ", ".join(sorted(observations, key=lambda label: (len(label), label)))


def _cells(rows: dict[str, Array], manifest: Manifest, task: str, metric: str) -> dict[str, Any]:
    (method, methods), (seed, _), (observation, _) = (
        pd.factorize(rows[name]) for name in ("method", "seed", "observation")
    )
    traits, declared = [manifest["methods"][name] for name in methods], manifest["metrics"][metric]
    protocol = manifest["tasks"][task].get("protocols", {}).get(metric, "")
    counts = {
        name: np.bincount(method, rows[name]).astype(int)
        for name in ("ok", "failed", "timed_out", "rejected", "true_likelihood")
    }
    amortized = np.array([each.get("amortized", True) for each in traits])
    num_ok = counts.pop("ok")
    complete = num_ok == np.bincount(method)
    values = np.full((len(methods), seed.max() + 1, observation.max() + 1), np.nan)
    values[method, seed, observation] = np.where(complete[method], rows["value"], 0)
    mean = np.where(complete, intervals.mean(values), np.nan)
    values[np.isinf(values)] = 0  # such a mean gets no interval

    ideal = declared.get("ideal")
    has_gaps = (counts["failed"] > 0) | (~complete & (num_ok > 0))
    shortfall = np.where(has_gaps, np.inf, -mean if ideal is None else np.abs(mean - ideal))
    apart = np.array([bool(each.get("control") or each.get("uses_likelihood")) for each in traits])
    if FEWER_PAIRS in protocol:
        apart |= ~amortized
    competes = (
        declared.get("ranks", "ideal" in declared)
        & ~apart
        & (counts["true_likelihood"] == 0)
        & ~np.isnan(shortfall)
    )
    best, rivals = np.zeros(len(methods), bool), np.flatnonzero(competes & np.isfinite(mean))
    if len(rivals) > 1:
        level = intervals.level_with(
            int(shortfall[rivals].argmin()), values[rivals], amortized[rivals]
        )
        best[rivals] = False if level is None else level
    return counts | {
        "method": methods,
        "mean": mean,
        "margin": np.where(np.isfinite(mean), intervals.margin(values, amortized), np.nan),
        "seeds": (~np.isnan(values)).any(2).sum(1),
        "observations": np.bincount(method, rows["observation"] != "").astype(bool)
        * values.shape[2],
        "fits": intervals.num_fits(values, amortized),
        "scores": np.bincount(method),
        "true_likelihood": counts["true_likelihood"] > 0,
        "competes": competes,
        "shortfall": shortfall,
        "best": best,
    }


def number(value: float, like: float | None = None) -> str:
    """With the decimals that suit `like`, by default the value itself."""
    size = abs(value if like is None else like)
    decimals = 4 if size < 0.01 else 3 if size < 10 else 1 if size < 100 else 0
    text = f"{value:.1e}" if abs(value) >= 1e7 else f"{value:z,.{decimals}f}"
    return text.replace("inf", "∞")


def _text(cell: Any) -> str:
    if cell.failed:
        word = "timed out" if cell.timed_out == cell.failed else "failed"
        return f"{word} {cell.failed} of {cell.scores}"
    if np.isnan(cell.mean):
        return "n/a"
    text = number(cell.mean) + (
        "" if np.isnan(cell.margin) else f" ± {number(cell.margin, cell.mean)}"
    )
    if cell.rejected:
        text += " ✗" if cell.scores == 1 else f" ✗ {cell.rejected} of {cell.scores}"
    return text + " ‡" * cell.true_likelihood
