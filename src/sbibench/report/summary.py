"""From scores to the cells of tables: means, intervals, failures and who is best."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd

from sbibench.arrays import Array
from sbibench.metric import LEVEL
from sbibench.report import intervals, winners
from sbibench.report.manifest import Manifest

FAILURES = ["failed", "timeout"]
COLUMNS = [
    "panel", "task", "file", "budget", "metric", "method", "mean", "margin", "lowest_p",
    "highest_p", "seeds", "observations", "fits", "scores", "not_applicable", "failed", "timed_out",
    "rejected", "true_likelihood", "own_test_pairs", "effective_draws", "few_draws", "competes",
    "shortfall", "place", "best", "tied",
]  # fmt: skip
COUNTED = ["not_applicable", "failed", "timed_out", "rejected"]


def summarise(scores: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """A row per panel, budget, metric and method. A cell with any score missing has no mean.

    `shortfall` is lower for a better mean, and infinite after a failure or a gap, so that no
    method gains by failing on hard cases. `place` orders the cells of a column, but only those
    that `compete` are ranked, or can be `best` or `tied` with it.
    """
    ok = scores.status == "ok"
    differs = (scores.value != scores.p_value)[ok].groupby(scores.metric[ok]).any()
    unused = ["status", "note", "file", "folder", "p_value", "num_draws"]
    scores = scores.drop(columns=unused).assign(
        not_applicable=scores.status == "not_applicable",
        failed=scores.status.isin(FAILURES),
        timed_out=scores.status == "timeout",
        rejected=scores.p_value <= LEVEL,
        is_p_value=scores.metric.isin(differs.index[~differs]),
        share_of_draws=scores.effective_draws / scores.num_draws.astype(float),
    )
    parts = []
    for panel, task, file, rows in _panels(scores):
        columns = {name: column.to_numpy() for name, column in rows.items()}
        groups = rows.groupby(["budget", "metric"], sort=False).indices
        for (budget, metric), index in groups.items():
            cells = _cells({name: column[index] for name, column in columns.items()}, manifest)
            shared = dict(zip(COLUMNS, [panel, task, file, budget, metric], strict=False))
            parts.append(
                cells | {key: [value] * len(cells["method"]) for key, value in shared.items()}
            )
    summary = pd.DataFrame(
        {name: np.concatenate([part[name] for part in parts]) for name in COLUMNS}
    )
    return summary.assign(text=list(map(_text, summary.itertuples())))


def is_file(observation: str) -> bool:
    """The suite's observations are numbered, and a score over the test pairs has none."""
    return bool(observation) and not observation.isdigit()


def fullest(summary: pd.DataFrame, most: Literal["methods", "observations"]) -> pd.DataFrame:
    """Each task once per budget, by its panel with the most of these, and without users' files."""
    summary = summary[summary.file == ""]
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


def _panels(scores: pd.DataFrame) -> Iterator[tuple[str, str, str, pd.DataFrame]]:
    """Sets of rows whose methods share their observations, with their name, task and file.

    Each of a user's files stands alone. Without numbered observations, the scores over the test
    pairs stand beside each.
    """
    for task, rows in scores.groupby("task", sort=False):
        files = list(filter(is_file, rows.observation.unique()))
        others = rows[~rows.observation.isin(files)]
        only_files = bool(files) and (others.observation == "").all()
        if not only_files:
            for panel, own in _by_observations(task, others):
                yield panel, task, "", own
        for file in files:
            shown = [file, ""] if only_files else [file]
            yield f"{task}, {file}", task, file, rows[rows.observation.isin(shown)]


def _by_observations(task: str, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each set of observations that a method has, the methods that have all of it."""
    units = rows.groupby(["method", "budget", "metric"], sort=False)
    own = [frozenset(part) - {""} for part in units.observation.unique()]
    if len(sets := set(filter(None, own))) <= 1:
        yield task, rows
        return
    sets |= set(filter(None, [frozenset.intersection(*sets)]))
    for chosen in sorted(sets, key=lambda part: (len(part), sorted(part))):
        has_all = np.array([not part or part >= chosen for part in own])[units.ngroup()]
        yield (
            f"{task}, observations {_numbers(chosen)}",
            rows[has_all & rows.observation.isin(["", *chosen])],
        )


def _numbers(observations: frozenset[str]) -> str:
    if len(observations) > 3 and observations == {str(k + 1) for k in range(len(observations))}:
        return f"1 to {len(observations)}"
    return ", ".join(sorted(observations, key=lambda label: (len(label), label)))


def _cells(rows: dict[str, Array], manifest: Manifest) -> dict[str, Any]:
    """One column of a table: the rows share their panel, budget and metric."""
    (method, methods), (seed, _), (observation, _) = (
        pd.factorize(rows[name]) for name in ("method", "seed", "observation")
    )

    def extreme(of: np.ufunc, values: Array) -> Array:
        of.at(result := np.full(len(methods), np.nan), method, values)
        return result

    cells: dict[str, Any] = {name: np.bincount(method, rows[name]).astype(int) for name in COUNTED}
    traits = [manifest["methods"][name] for name in methods]
    amortized = np.array([each.get("amortized", True) for each in traits])
    complete = cells["not_applicable"] + cells["failed"] == 0
    values = np.full((len(methods), seed.max() + 1, observation.max() + 1), np.nan)
    values[method, seed, observation] = np.where(complete[method], rows["value"], 0)
    mean = np.where(complete & ~rows["is_p_value"][0], intervals.mean(values), np.nan)
    values[np.isinf(values)] = 0  # such a mean gets no interval
    p_values = np.where(complete[method] & rows["is_p_value"], rows["value"], np.nan)
    share_of_draws = extreme(np.fmin, rows["share_of_draws"])
    cells |= {
        "method": methods,
        "mean": mean,
        "margin": np.where(np.isfinite(mean), intervals.margin(values, amortized), np.nan),
        "lowest_p": extreme(np.fmin, p_values),
        "highest_p": extreme(np.fmax, p_values),
        "seeds": (~np.isnan(values)).any(2).sum(1),
        "observations": np.bincount(method, rows["observation"] != "").astype(bool)
        * values.shape[2],
        "fits": intervals.num_fits(values, amortized),
        "scores": np.bincount(method),
        "true_likelihood": np.bincount(method, rows["uses_true_likelihood"]) > 0,
        "own_test_pairs": np.bincount(method, rows["own_test_pairs"]) > 0,
        "effective_draws": extreme(np.fmin, rows["effective_draws"]),
        "few_draws": share_of_draws < winners.MIN_SHARE_OF_DRAWS,
    }
    declared = manifest["metrics"][rows["metric"][0]]
    return cells | _standing(cells, values, share_of_draws, traits, declared)


def _standing(
    cells: dict[str, Any],
    values: Array,
    share_of_draws: Array,
    traits: list[dict[str, Any]],
    declared: dict[str, Any],
) -> dict[str, Array]:
    mean, ideal = cells["mean"], declared.get("ideal")
    amortized = np.array([each.get("amortized", True) for each in traits])
    partly = (cells["not_applicable"] > 0) & (cells["not_applicable"] < cells["scores"])
    has_gaps = (cells["failed"] > 0) | partly
    shortfall = np.where(has_gaps, np.inf, -mean if ideal is None else np.abs(mean - ideal))
    apart = np.array([bool(each.get("control") or each.get("uses_likelihood")) for each in traits])
    apart |= cells["true_likelihood"] | cells["own_test_pairs"] | np.isnan(shortfall)
    competes = declared.get("ranks", "ideal" in declared) & ~apart
    may_win = np.isfinite(mean) & ~cells["few_draws"]
    for k, each in enumerate(traits):
        if each.get("control") and each["name"] == "prior" and np.isfinite(mean[k]):
            may_win &= winners.beats_prior(values, values[k], ideal, amortized)
    place = winners.places(shortfall, has_gaps, share_of_draws)
    best, tied = winners.best_and_tied(place, competes, may_win, values, amortized)
    return {
        "competes": competes,
        "shortfall": shortfall,
        "place": place,
        "best": best,
        "tied": tied,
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
    if cell.not_applicable == cell.scores:
        return "n/a"
    if cell.not_applicable:
        return f"n/a for {cell.not_applicable} of {cell.scores}"
    if np.isnan(cell.lowest_p):
        parts = [number(cell.mean)]
    else:
        parts = [" to ".join(dict.fromkeys(map(number, (cell.lowest_p, cell.highest_p))))]
    if not np.isnan(cell.margin):
        parts.append(f"± {number(cell.margin, cell.mean)}")
    if cell.rejected:
        parts.append("✗" if cell.scores == 1 else f"✗ {cell.rejected} of {cell.scores}")
    if cell.few_draws:
        parts.append(f"({cell.effective_draws:,.0f} draws)")
    if cell.true_likelihood:
        parts.append("‡")
    if cell.own_test_pairs:
        parts.append("§")
    return " ".join(parts)
