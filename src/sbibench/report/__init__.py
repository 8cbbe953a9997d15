"""Writes tables, figures and a page, for one run or for several that can be compared."""

import json
import traceback
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sbibench.errors import InferenceError, InputError, describe
from sbibench.io.layout import (
    CONFIG,
    LEADERBOARD,
    MANIFEST,
    PAGE,
    REPORT_FILES,
    REPORT_NAMES,
    RUNS,
    SCORES,
)
from sbibench.plugins import find
from sbibench.report import figures, leaderboard, legend, prose, render
from sbibench.report.baselines import merge_runs
from sbibench.report.lueckmann import with_published
from sbibench.report.results import SCORE_COLUMNS, Results, read_run
from sbibench.report.staging import Stage, staged
from sbibench.report.table import Table, file_name
from sbibench.runner.config import BASELINES

WRITTEN = ".written"  # in the folder of `sbibench report`, the list of its files


def write_run(results: Results, config: dict[str, Any]) -> None:
    results = merge_runs([results], config["baselines"])
    with staged(Path(config["out"]), REPORT_FILES) as stage:
        stage.write(CONFIG, json.dumps(config, indent=2))
        fault = _write(results, stage)
    if fault:
        raise fault


def write_merged(
    runs: list[Path], out: Path, published: list[Path], brief: bool, baselines: bool = False
) -> None:
    results = with_published(merge_runs(list(map(read_run, runs)), baselines), published)
    read = [*runs, BASELINES] if baselines else runs
    if out.resolve() in {path.resolve() for path in read}:
        raise InputError(f"--out must not be {out}, which the report reads.")
    taken = [name for name in REPORT_NAMES if (out / name).exists()]
    if taken and not (out / WRITTEN).exists():
        raise InputError(
            f"{out} holds {', '.join(taken)}, but not from a report. Choose another --out."
        )
    with staged(out, WRITTEN) as stage:
        fault = _write(results, stage, brief)
    if fault:
        raise fault


def _write(results: Results, folder: Stage, brief: bool = False) -> InferenceError | None:
    """A `brief` report has the tidy tables, and the study's output or else the main figures.

    Returns the fault of its study, if there is one.
    """
    folder.write(SCORES, render.tidy_csv(results.scores[SCORE_COLUMNS]))
    folder.write(RUNS, render.tidy_csv(results.runs.drop(columns="folder")))
    folder.write(MANIFEST, json.dumps(results.manifest, indent=1))
    study, fault = _study(results)
    tables = [item for item in study if isinstance(item, Table)]
    for table in tables:
        folder.write(f"study/{file_name(table.name)}.csv", render.csv(table))
    if tables:
        title, notes = results.manifest["study"], legend.of_cells(results)
        folder.write("study/README.md", render.markdown(title, tables, notes))
    drawn = [(f"study/{item[0]}", item[1]) for item in study if not isinstance(item, Table)]
    formats = ["png"] if brief else ["png", "pdf"]
    images = {name: folder.save(name, figure, formats) for name, figure in drawn}
    if brief and study:
        return None

    boards, paragraph = leaderboard.tables(results), prose.protocol(results)
    notes = legend.of_leaderboard(results)
    folder.write(LEADERBOARD, render.markdown("Leaderboard", boards, notes))
    folder.write("tables/summary.csv", render.tidy_csv(results.summary.drop(columns="text")))
    folder.write("tables/protocol.md", render.markdown_text(paragraph) + "\n")
    folder.write("tables/references.bib", prose.bibliography(results))
    tables += boards
    for table in tables:
        folder.write(f"tables/tex/{file_name(table.name)}.tex", render.latex(table))
    folder.write("tables/report.tex", render.latex_document(paragraph, tables, notes))
    for name, figure in figures.figures(results, brief):
        images[name] = folder.save(f"figures/{name}", figure, formats)
    if not brief:
        folder.write(PAGE, render.page(paragraph, tables, notes, images))
    return fault


def _study(results: Results) -> tuple[list[Table | tuple[str, Figure]], InferenceError | None]:
    """A study is a plug-in, and its fault must not cost the rest of the report."""
    if not (results.manifest["study"] and results.has_arrays):
        return [], None
    try:
        module = find("study", results.manifest["study"]).imported()
        return list(module.report(results)), None
    except Exception as fault:
        traceback.print_exc()
        return [], InferenceError(f"The study failed, so the report lacks it. {describe(fault)}")
