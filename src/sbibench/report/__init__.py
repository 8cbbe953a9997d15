"""Writes tables, figures and a page, for one run or for several that can be compared."""

import importlib
import json
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sbibench.errors import InferenceError, InputError, describe
from sbibench.io.storage import atomically
from sbibench.jobs import (
    CONFIG,
    FIGURE_LIST,
    LEADERBOARD,
    MANIFEST,
    PAGE,
    REPORT_NAMES,
    RUNS,
    SCORES,
)
from sbibench.report import figures, leaderboard, legend, prose, render
from sbibench.report.baselines import merge_runs
from sbibench.report.lueckmann import with_published
from sbibench.report.results import SCORE_COLUMNS, Results, read_run
from sbibench.report.table import Table, file_name
from sbibench.runner.config import BASELINES

WRITTEN = ".written"  # in the folder of `sbibench report`, the list of its files


class _Folder:
    """Lists each file before writing it, so that the next report can remove exactly those."""

    def __init__(self, path: Path, listing: Path) -> None:
        self.path, self.listing = path, path / listing

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        self.listing.parent.mkdir(parents=True, exist_ok=True)
        with self.listing.open("a", encoding="utf-8") as listing:
            print(name, file=listing)
        with atomically(self.path / name) as partial:
            yield partial

    def write(self, name: str, text: str) -> None:
        with self.file(name) as partial:
            partial.write_text(text, "utf-8", newline="")

    def save(self, name: str, figure: Figure, formats: Sequence[str]) -> Path:
        for suffix in formats:
            with self.file(f"{name}.{suffix}") as partial:
                # Without a date, equal results give equal files.
                figure.savefig(partial, dpi=110, metadata={"CreationDate": None})
            figure.set_layout_engine("none")  # it is laid out now, which is half of the cost
        return self.path / f"{name}.png"


def write_run(results: Results, config: dict[str, Any]) -> None:
    """Into the working folder."""
    folder = _Folder(Path(), FIGURE_LIST)
    folder.write(CONFIG, json.dumps(config, indent=2))
    _write(merge_runs([results], config["baselines"]), folder)


def write_merged(
    runs: list[Path], out: Path, published: list[Path], brief: bool, baselines: bool = False
) -> None:
    results = with_published(merge_runs(list(map(read_run, runs)), baselines), published)
    if out.resolve() in {path.resolve() for path in runs + [BASELINES] * baselines}:
        raise InputError(f"--out must not be {out}, which the report reads.")
    ours = (out / WRITTEN).read_text("utf-8").splitlines() if (out / WRITTEN).exists() else []
    if not ours and (taken := [name for name in REPORT_NAMES if (out / name).exists()]):
        raise InputError(
            f"{out} holds {', '.join(taken)}, but not from a report. Choose another --out."
        )
    for path in (out / name for name in [*ours, WRITTEN]):
        if path.resolve().is_relative_to(out.resolve()):
            path.unlink(missing_ok=True)
    _write(results, _Folder(out, Path(WRITTEN)), brief)


def _write(results: Results, folder: _Folder, brief: bool = False) -> None:
    """A `brief` report has the tidy tables, and the study's output or else the main figures."""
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
        return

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
    if fault:
        raise InferenceError(f"The study failed, so the report lacks it. {describe(fault)}")


def _study(results: Results) -> tuple[list[Table | tuple[str, Figure]], Exception | None]:
    """A study is a plug-in, and its fault must not cost the rest of the report."""
    if not (results.manifest["study"] and results.has_arrays):
        return [], None
    try:
        module = importlib.import_module(f"sbibench.studies.{results.manifest['study']}")
        return list(module.report(results)), None
    except Exception as fault:
        traceback.print_exc()
        return [], fault
