"""Tidy scores and run records, with the way to the arrays behind them."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sbibench.errors import InputError
from sbibench.io.layout import RUNS, SCORES, TEST_PAIRS
from sbibench.io.storage import Record, stored
from sbibench.plugins import load_task
from sbibench.report import migration
from sbibench.report.manifest import Manifest, combined, read_manifest
from sbibench.report.summary import FAILURES, summarise

if TYPE_CHECKING:
    from sbibench.task import Task

CELL = ["task", "method", "budget", "seed", "observation"]
FIRST_COLUMNS = [*CELL, "metric", "value", "status", "note"]  # which every release has written
FLAGS = ["uses_true_likelihood", "own_test_pairs"]
FACTS = ["p_value", "effective_draws", "num_draws", *FLAGS, "file"]
SCORE_COLUMNS = FIRST_COLUMNS + FACTS
SECONDS = ["simulate_seconds", "train_seconds", "posterior_seconds"]
COUNTS = ["budget", "simulations", "likelihood_evaluations", "peak_memory_mb"]
MAX_BYTES = 1_000_000_000


class Results:
    """Both tables have one more column than their files: the `folder` of each row's `file`."""

    def __init__(self, scores: pd.DataFrame, runs: pd.DataFrame, manifest: Manifest) -> None:
        scores = scores.reindex(columns=[*SCORE_COLUMNS, "folder"])
        self.scores = scores.astype(
            dict.fromkeys(["value", "p_value", "effective_draws"], float) | {"num_draws": "Int64"}
        ).assign(
            file=scores.file.astype(object).where(scores.file.notna(), ""),
            **{flag: scores[flag].eq(True) for flag in FLAGS},
        )
        self.runs = runs.astype(dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(SECONDS, float))
        self.manifest = manifest

    @property
    def has_failures(self) -> bool:
        return any(table.status.isin(FAILURES).any() for table in (self.scores, self.runs))

    @cached_property
    def has_arrays(self) -> bool:
        return any(Path(folder, "arrays").is_dir() for folder in self.runs.folder.unique())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per panel, budget, metric and method: see `summary.summarise`."""
        return summarise(self.scores, self.manifest)

    @cached_property
    def _shipped(self) -> pd.DataFrame:
        tasks = self.manifest["tasks"]
        pairs = [(task, method) for task in tasks for method in tasks[task].get("shipped", [])]
        return pd.DataFrame(pairs, columns=["task", "method"])

    @property
    def shipped_methods(self) -> list[str]:
        return list(self._shipped.method.unique())

    def is_shipped(self, table: pd.DataFrame) -> pd.Series:
        """Which rows are quoted from the shipped leaderboard, and so have no arrays."""
        return has_any(table, self._shipped, ["task", "method"])

    @cached_property
    def releases(self) -> pd.DataFrame:
        """By task, method and budget: the `release` that made its fits, and whether `shipped`."""
        runs = self.runs.reindex(columns=["task", "method", "budget", "versions"]).drop_duplicates()
        versions = runs.pop("versions").astype(object)
        names = {text: json.loads(text)["sbibench"] for text in versions.dropna().unique() if text}
        release = [names.get(text, "") for text in versions]
        return runs.assign(release=release, shipped=self.is_shipped(runs))

    def traits(self, kind: str, label: str) -> dict[str, Any]:
        return self.manifest[f"{kind}s"].get(label, {})

    def task(self, label: str) -> "Task":
        return load_task(
            self.traits("task", label)["name"], **self.traits("task", label)["settings"]
        )

    def rows(self, **values: Any) -> Iterator[Any]:
        """The scores that have these values and succeeded."""
        values = {"status": "ok"} | values
        return self.scores[self.scores[list(values)].eq(pd.Series(values)).all(axis=1)].itertuples()

    @cached_property
    def _fits(self) -> dict[tuple[Any, ...], tuple[Path, str]]:
        runs = self.runs.fillna({"budget": 0})
        cells = runs[CELL].itertuples(index=False, name=None)
        return dict(zip(cells, zip(map(Path, runs.folder), runs.file, strict=True), strict=True))

    def fit_file(self, row: Any) -> tuple[Path, str]:
        keys = (
            (row.task, row.method, budget, row.seed, observation)
            for budget in (row.budget, 0)  # a control has none
            for observation in (row.observation or TEST_PAIRS, "")
        )
        return next((self._fits[key] for key in keys if key in self._fits), (Path(), ""))

    def arrays(self, row: Any) -> dict[str, Any]:
        """What a score's metric could ask for, and the `parameter_names`. Empty if it is gone."""
        if not (score := stored(Path(row.folder, row.file)) if row.file else None):
            score = Record(format=1)  # then a fit's file held its draws, also without a score
        if score.format == 1:
            data, draws = migration.arrays(*self.fit_file(row), row.observation or TEST_PAIRS)
        else:
            draws = stored(Path(row.folder, score.facts["inputs"]["draws"])) or Record()
            source = draws.facts.get("inputs", {}).get("data", "")
            data = stored(Path(row.folder, source)) or Record()
        if not draws.arrays:
            return {}
        return data.arrays | draws.arrays | {"parameter_names": data.facts.get("parameter_names")}

    def details(self, row: Any) -> dict[str, Any]:
        """The arrays that a score's metric has stored. Empty if they are gone."""
        if not (row.file and (score := stored(Path(row.folder, row.file)))):
            return {}
        return score.part(row.observation or TEST_PAIRS) if score.format == 1 else score.arrays


def has_any(table: pd.DataFrame, other: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Whether each row agrees in these columns with some row of `other`."""
    own, others = (pd.MultiIndex.from_frame(each[columns]) for each in (table, other))
    return pd.Series(own.isin(others.unique()), table.index)


def read_run(folder: Path) -> Results:
    manifest = read_manifest(folder)
    types = {"budget": "int64", "seed": "int64", "value": float}
    types |= {"p_value": float, "effective_draws": float, "num_draws": float}
    scores = _read(folder / SCORES, FIRST_COLUMNS, types | dict.fromkeys(FLAGS, bool))
    if scores.empty or not scores.status.isin(["ok", "not_applicable", *FAILURES]).all():
        raise InputError(f"{folder / SCORES} has no rows, or a status that no run writes.")
    if scores.value[scores.status == "ok"].isna().any():
        raise InputError(f"{folder / SCORES} has a row whose status is ok, but no value.")
    if scores.duplicated([*CELL, "metric"]).any():
        raise InputError(f"{folder / SCORES} has the same cell twice.")
    for kind in ("task", "method", "metric"):
        if unknown := sorted(set(scores[kind].unique()) - manifest[f"{kind}s"].keys()):
            raise InputError(
                f"{folder / SCORES} has the {kind} {unknown[0]!r}, which the run's manifest lacks."
            )
    types = dict.fromkeys([*COUNTS, "seed"], "Int64") | dict.fromkeys(
        [*SECONDS, "sample_seconds"], float
    )
    runs = _read(folder / RUNS, [*CELL, "status", "file"], types)
    runs = runs.reindex(columns=list(dict.fromkeys([*runs, *SECONDS, *COUNTS])))
    runs = runs.assign(folder=folder)
    if scores.columns.intersection(FACTS).empty:
        return _migrated(scores[FIRST_COLUMNS], runs, manifest, folder)
    _require(folder / SCORES, scores, FACTS)
    return Results(scores.assign(folder=folder), runs, manifest)


def _migrated(
    scores: pd.DataFrame, runs: pd.DataFrame, manifest: Manifest, folder: Path
) -> Results:
    results = Results(migration.with_facts(scores, manifest).assign(folder=folder), runs, manifest)
    if results.has_arrays:
        fits = [results.fit_file(row)[1] for row in scores.itertuples()]
        results.scores["file"] = migration.score_files(scores, fits, folder)
    return results


def _require(path: Path, table: pd.DataFrame, columns: list[str]) -> None:
    if lacking := [name for name in columns if name not in table]:
        raise InputError(
            f"{path} must stay as the run wrote it, but lacks the columns {', '.join(lacking)}."
        )


def _read(path: Path, columns: list[str], numbers: dict[str, Any]) -> pd.DataFrame:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"{path} holds {size / 1e9:.1f} GB; the limit is {MAX_BYTES / 1e9:.0f} GB."
        )
    # Python's parser gives back the float that was written, unlike that of pandas before 3.1.
    floats = [name for name, kind in numbers.items() if kind is float]
    types = dict.fromkeys([*columns, "note", "file"], str) | numbers | dict.fromkeys(floats, object)
    try:
        table = pd.read_csv(
            path, dtype=types, keep_default_na=False, na_values=dict.fromkeys(numbers, "")
        )
        table = table.astype({name: float for name in floats if name in table})
    except (ValueError, TypeError) as error:
        raise InputError(
            f"Cannot read {path}, which must stay as the run wrote it: {error}"
        ) from error
    _require(path, table, columns)
    for name in ("task", "method", "metric"):  # `as_text` has guarded them
        if name in table:
            table[name] = table[name].str.removeprefix("'")
    return table


def merged(parts: Sequence[Results]) -> Results:
    """Where runs share a cell, the last one's row stands."""
    manifest = reduce(combined, (part.manifest for part in parts))
    scores = pd.concat([part.scores for part in parts], ignore_index=True)
    runs = pd.concat([part.runs for part in parts], ignore_index=True)
    if len(parts) > 1:
        outcomes = scores.drop_duplicates([*CELL, "metric", "status"])
        if row := next(outcomes[outcomes.duplicated([*CELL, "metric"])].itertuples(), None):
            raise InputError(
                f"The runs cannot share a table: {row.metric} of {row.method} on {row.task}, "
                f"seed {row.seed}, has the status {row.status} in only one of them. Finish "
                "that run, or leave it out."
            )
    return Results(
        scores.drop_duplicates([*CELL, "metric"], keep="last"),
        runs.drop_duplicates(CELL, keep="last"),
        manifest,
    )
