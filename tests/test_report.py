"""Intervals, rankings and formats, on scores whose truth is known."""

import csv
import itertools
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

from fake_runs import write_run
from sbibench.arrays import stream
from sbibench.cli import main
from sbibench.errors import InferenceError, InputError
from sbibench.plugins import available
from sbibench.report import intervals, leaderboard, plots, write_merged
from sbibench.report.figures import figures
from sbibench.report.results import merged, read_run
from sbibench.report.style import method_styles


@pytest.mark.parametrize(("of_seeds", "of_observations"), [(1, 0.1), (0.1, 1), (0.7, 0.7)])
def test_intervals_cover_whichever_noise_dominates(of_seeds, of_observations, rng):
    values = rng.normal(0, of_seeds, (4000, 3, 1)) + rng.normal(0, of_observations, (4000, 1, 10))
    values += rng.normal(0, 0.2, values.shape)
    covered = np.abs(intervals.mean(values)) <= intervals.margin(values, np.ones(4000, bool))
    assert 0.94 < covered.mean() < 0.99
    # Taking the thirty scores for thirty runs would not do.
    assert (
        np.abs(values.mean((1, 2))) <= 2.05 * stats.sem(values.reshape(4000, -1), axis=1)
    ).mean() < 0.8


@given(st.integers(1, 4), st.integers(1, 4), st.booleans())
def test_an_interval_needs_three_fits(seeds, observations, amortized):
    values = stream(seeds, observations).normal(size=(1, seeds, observations))
    fits = seeds * (1 if amortized else observations)
    assert (intervals.margin(values, np.array([amortized])) > 0) == (fits >= 3)


def test_ties_come_from_a_paired_comparison(tmp_path):
    means = {"nle": 0.6, "npe": 0.6, "nre": 0.62, "npe_sc": 0.5, "exact": 0.4}
    summary = read_run(write_run(tmp_path / "a", means)).summary.set_index("method")
    assert summary.margin["nre"] > 0.04  # so the intervals overlap
    assert summary.index[summary.best].tolist() == [summary["mean"][["nle", "npe"]].idxmin()]
    assert summary.index[summary.best | summary.tied].tolist() == ["nle", "npe"]
    one_seed = read_run(write_run(tmp_path / "b", means, seeds=1)).summary
    assert (one_seed.best.sum(), one_seed.tied.sum()) == (1, 0)


def test_failing_on_hard_cases_gains_nothing(tmp_path):
    def fail(scores, manifest):
        hard = (scores.method == "nle") & (scores.task == "sir") & (scores.observation == "10")
        scores.loc[hard, ["value", "status"]] = np.nan, "failed"

    results = read_run(
        write_run(tmp_path, {"nle": 0.5, "npe": 0.6, "nre": 0.7}, ("slcp", "sir"), edit=fail)
    )
    ranks, by_task, _, sir = (
        [[entry.text for entry in row[:2]] for row in table.rows]
        for table in leaderboard.tables(results)
    )
    assert ranks == [["npe", "1.00"], ["nre", "2.00"], ["nle", "(1.50)"]]
    assert by_task[1] == ["sir", "failed 3 of 30"]
    assert sir[-1] == ["nle", "failed 3 of 30"]
    axes = dict(figures(results))["budget/c2st"].axes[1]
    assert [text.get_text() for text in axes.texts] == ["failed or infinite: nle"]


def test_methods_are_compared_on_the_observations_that_they_share(tmp_path):
    runs = [
        write_run(tmp_path / "a", {"npe": 0.55}),
        write_run(tmp_path / "b", {"snle": 0.6}, seeds=1, observations=3),
    ]
    write_merged(runs, tmp_path / "out", [], brief=True)
    summary = pd.read_csv(tmp_path / "out/tables/summary.csv")
    assert summary[["method", "observations", "best"]].values.tolist() == [
        ["npe", 3, True],
        ["snle", 3, False],
        ["npe", 10, False],
    ]
    assert summary["mean"].tolist() == pytest.approx([0.59, 0.64, 0.66], abs=0.005)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("tasks slcp version", "2", "task slcp differs in its version"),
        ("tasks slcp observations", {"1": ["own", "digest 1"]}, "own observations in one"),
        ("tasks slcp observations", {"1": ["sbibm", "other"]}, "other data as its observation 1"),
        ("tasks slcp protocols", {"c2st": "500 draws"}, "another protocol of c2st"),
        ("metrics c2st version", "2", "metric c2st differs"),
        ("methods npe settings", {"width": 8}, "method npe differs in its settings"),
    ],
)
def test_rows_that_do_not_compare_are_refused(path, value, message, tmp_path):
    kind, label, key = path.split()
    other = write_run(
        tmp_path / "b", {"npe": 0.6}, edit=lambda _, m: m[kind][label].update({key: value})
    )
    with pytest.raises(InputError, match=message):
        write_merged([write_run(tmp_path / "a", {"npe": 0.6}), other], tmp_path / "out", [], False)
    assert not (tmp_path / "out").exists()


def test_a_report_replaces_only_its_own_files(tmp_path, capsys):
    run, out = write_run(tmp_path / "run", {"npe": 0.6}), tmp_path / "out"
    assert (
        main(
            [
                "report",
                str(write_run(tmp_path / "sir", {"npe": 0.6}, ["sir"])),
                "--out",
                str(out),
                "--brief",
            ]
        )
        == 0
    )
    (out / "tables/mine.tex").write_text("mine")
    assert main(["report", str(run), "--out", str(out), "--brief"]) == 0
    assert [path.name for path in sorted(out.glob("tables/**/*.tex"))] == [
        "mine.tex",
        "report.tex",
        "slcp-1000.tex",
    ]
    assert "papamakarios" in (out / "tables/references.bib").read_text().lower()
    assert "Hermans" not in (out / "tables/references.bib").read_text()
    for taken in (run, tmp_path / "sir"):
        assert main(["report", str(run), "--out", str(taken)]) == 2
    assert "not from a report" in capsys.readouterr().err


def test_published_results_stand_only_beside_their_own_metric(tmp_path):
    lines = [f"slcp;10³;{k};SMC-ABC;0,9{k}" for k in (1, 2, 3)] + ["sir;10³;1;NPE;0,7"]
    (file := tmp_path / "paper.csv").write_text(
        "\n".join(["Results", "task;num_simulations;num_observation;algorithm;C2ST", *lines])
    )
    run = write_run(tmp_path / "a", {"npe": 0.6}, observations=2, metric="c2st_sbibm")
    write_merged([run], tmp_path / "out", [file], brief=True)
    summary = read_run(tmp_path / "out").summary.set_index("method")
    assert summary["mean"].to_dict() == pytest.approx(
        {"npe": 0.63, "smc_abc_2021": 0.915}, abs=0.003
    )
    (typo := tmp_path / "typo.csv").write_text(file.read_text().replace("NPE", "NPE."))
    with pytest.raises(InputError, match=r"Line 6 .* no algorithm 'npe\.'"):
        write_merged([run], tmp_path / "out", [typo], brief=True)
    with pytest.raises(InputError, match="compare only with c2st_sbibm"):
        write_merged([write_run(tmp_path / "b", {"npe": 0.6})], tmp_path / "out", [file], True)


def test_an_error_axis_is_not_spent_on_rounding_or_on_negative_values():
    axes, means = Figure().subplots(), pd.Series([1e-16, 0.01, 0.02, 0.03, 60])
    axes.plot(means)
    axes.get_ylim()
    plots.fit_scale(axes, means, ideal=0)
    low, high = axes.get_ylim()
    assert (axes.get_yscale(), -0.01 < low < 0, high > 60) == ("symlog", True, True)


def test_twenty_methods_are_all_drawn_and_keep_their_styles(tmp_path):
    means = {name: 0.5 + k / 100 for k, name in enumerate(["npe", "snle", *"abcdefghijklmnopqr"])}
    results = read_run(write_run(tmp_path, means))
    for figure in dict(figures(results)).values():
        lines = {line.get_label(): line for line in figure.axes[0].lines}
        drawn = {name: line.get_ydata()[0] - 0.11 for name, line in lines.items()}
        assert drawn == pytest.approx(means, abs=0.002)
        assert len({(line.get_color(), line.get_marker()) for line in lines.values()}) == 20
        assert lines["npe"].get_color() == method_styles({"npe": {}})["npe"]["color"]
        assert [text.get_text() for text in figure.legends[0].get_texts()] == list(means)


def test_every_shipped_method_has_a_style_of_its_own():
    methods = {name: plugin.declared for name, plugin in available("method").items()}
    styles = method_styles(
        {name: each for name, each in methods.items() if not each.get("control")}
    )
    assert len({(style["color"], style["marker"]) for style in styles.values()}) == len(styles)
    assert styles["sbi_nle"]["color"] == styles["nle"]["color"]


def test_a_method_that_is_only_named_like_stock_sbi_keeps_its_own_style(monkeypatch):
    monkeypatch.setattr("sbibench.report.style._shipped", lambda: ["npe", "sbi_mine"])
    assert method_styles({"sbi_mine": {}})["sbi_mine"]["marker"] != "*"


NAMES = ["=cmd|'/c calc'!A1", "a_b 5% & <script>x</script>", r"[\input{x}] $a^$ #~", "*bold* θ₁ 中"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    def annotate(scores, manifest):
        scores["note"] = "=1+1"

    folder = tmp_path_factory.mktemp("awkward")
    run = write_run(
        folder / "run", dict.fromkeys(NAMES, 0.6), ("../up", "5% & more"), edit=annotate
    )
    write_merged([run], folder / "out", [], brief=False)
    assert {path.name for path in folder.iterdir()} == {"run", "out"}
    return folder / "out"


def test_names_and_notes_stay_text(awkward):
    for path in awkward.rglob("*.csv"):
        cells = itertools.chain.from_iterable(csv.reader(path.read_text().splitlines()))
        assert not [cell for cell in cells if cell.startswith("=")]
    assert list(read_run(awkward).scores.method.unique()) == NAMES
    page = (awkward / "index.html").read_text()
    assert page.count("<script>") == 1
    assert "&lt;script&gt;" in page
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)
    rows = [
        line
        for line in (awkward / "tables/leaderboard.md").read_text().splitlines()
        if "calc" in line and line[0] == "|"
    ]
    assert [len(re.findall(r"(?<!\\)\|", row)) for row in rows] == [3, 6, 5, 5]
    assert r"\input{x}" not in "".join(path.read_text() for path in awkward.rglob("*.tex"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_fits_the_page(awkward):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    result = subprocess.run(command, cwd=awkward / "tables", capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert "Overfull" not in result.stdout


def test_each_metric_has_its_own_shared_observations(tmp_path):
    runs = [
        write_run(tmp_path / "a", {"npe": 0.5, "nle": 0.5}, metric="mmd"),
        write_run(tmp_path / "b", {"npe": 0.55}),
        write_run(tmp_path / "c", {"nle": 0.6}, observations=3),
    ]
    summary = merged(list(map(read_run, runs))).summary
    assert summary.method[summary.best & (summary.metric == "c2st")].tolist() == ["npe"]


def test_seeds_that_lack_observations_give_no_interval(tmp_path):
    runs = (
        write_run(tmp_path / "a", {"npe": 0.6}, seeds=1),
        write_run(tmp_path / "b", {"npe": 0.6}, observations=2),
    )
    assert merged(list(map(read_run, runs))).summary.margin.isna().all()


def test_a_studys_fault_costs_no_leaderboard(tmp_path):
    run = write_run(tmp_path / "run", {"npe": 0.6}, edit=lambda _, m: m.update(study="gone"))
    (run / "arrays").mkdir()
    with pytest.raises(InferenceError, match="study failed"):
        write_merged([run], tmp_path / "out", [], brief=True)
    assert "npe" in (tmp_path / "out/tables/leaderboard.md").read_text()


def test_a_table_by_task_and_the_figures_use_the_shared_observations(tmp_path):
    runs = [
        write_run(tmp_path / "a", {"exact": 0.4, "npe": 0.55}, ("slcp", "sir")),
        write_run(tmp_path / "b", {"snle": 0.6}, seeds=1, observations=3),
    ]
    results = merged(list(map(read_run, runs)))
    (table,) = (each for each in leaderboard.tables(results) if each.name == "c2st-by-task-1000")
    assert table.header == ["task", "npe", "snle", "exact"]
    slcp, sir = table.rows
    assert [entry.value for entry in slcp[1:]] == pytest.approx([0.59, 0.64, 0.44], abs=0.005)
    assert (sir[1].value, sir[2].text) == (pytest.approx(0.66, abs=0.005), "not run")
    panels = dict(figures(results))["budget/c2st"].axes
    assert [len(axes.lines) for axes in panels] == [3, 2]


def ranks(results):
    return {
        table.name: (table.header[1], [row[0].text for row in table.rows])
        for table in leaderboard.tables(results)
        if table.name.startswith("ranks")
    }


def test_a_method_on_few_tasks_does_not_hide_the_others_ranks_on_all(tmp_path):
    runs = [
        write_run(tmp_path / "a", {"npe": 0.6, "nle": 0.55}, ("slcp", "sir", "hes1")),
        write_run(tmp_path / "b", {"sbi_npe": 0.7}, ("slcp", "sir")),
    ]
    assert list(ranks(read_run(runs[0]))) == ["ranks-1000"]
    results = merged(list(map(read_run, runs)))
    assert ranks(results) == {"ranks-1000": ("c2st (3 tasks)", ["nle", "npe", "sbi_npe"])}
    assert leaderboard.tables(results)[0].rows[2][1].text == "(2.50 on 2 of 3)"
    assert "c2st-by-task-1000-complete" not in {each.name for each in leaderboard.tables(results)}


def test_controls_and_inapplicable_cells_do_not_narrow_the_ranks(tmp_path):
    def not_on_hes1(scores, _):
        absent = (scores.method == "nre") & (scores.task == "hes1")
        scores.loc[absent, ["value", "status"]] = [float("nan"), "not_applicable"]

    tasks, means = ("slcp", "sir", "hes1"), {"npe": 0.6, "nle": 0.55, "nre": 0.5}
    runs = [
        write_run(tmp_path / "a", means, tasks, observations=5, edit=not_on_hes1),
        write_run(tmp_path / "b", {"exact": 0.4}, (*tasks, "projectile")),
    ]
    results = merged(list(map(read_run, runs)))
    assert ranks(results)["ranks-1000"] == ("c2st (3 tasks)", ["nle", "npe", "nre"])


def test_a_failure_beyond_the_shared_observations_shows_across_tasks(tmp_path):
    def fail_last(scores, _):
        last = (scores.method == "nle") & (scores.observation == "10")
        scores.loc[last, ["value", "status"]] = [float("nan"), "failed"]

    tasks = ("slcp", "sir")
    runs = [
        write_run(tmp_path / "a", {"npe": 0.6, "nle": 0.55}, tasks, edit=fail_last),
        write_run(tmp_path / "b", {"snle": 0.7}, tasks, seeds=1, observations=3),
    ]
    results = merged(list(map(read_run, runs)))
    assert ranks(results)["ranks-1000"] == ("c2st (2 tasks)", ["npe", "nle", "snle"])
    tables = {table.title: table for table in leaderboard.tables(results)}
    complete = tables["c2st by task, 1,000 simulations, of the methods with the most observations"]
    assert complete.header == ["task", "npe", "nle"]
    assert [row[2].text for row in complete.rows] == ["failed 3 of 30"] * 2
    assert "slcp, observations 1 to 10, 1,000 simulations" in tables


@pytest.mark.parametrize(
    ("first", "second", "warning"),
    [
        ("A", "A", None),
        (None, None, None),
        ("A", "B", "severalfold: A for npe; B for nle."),
        (None, "B", "severalfold: B for nle; not recorded for npe."),
    ],
)
def test_times_from_different_processors_are_marked(first, second, warning, tmp_path):
    folders = []
    for method, processor in (("npe", first), ("nle", second)):
        folders.append(write_run(tmp_path / method, {method: 0.6}))
        if processor:
            file = folders[-1] / "runs.csv"
            pd.read_csv(file).assign(processor=processor).to_csv(file, index=False)
    write_merged(folders, tmp_path / "out", [], brief=True)
    results = read_run(tmp_path / "out")
    texts = [
        leaderboard.tables(results)[-1].caption,
        (tmp_path / "out/tables/protocol.md").read_text(),
        " ".join(dict(figures(results))["time/c2st"].get_suptitle().split()),
    ]
    for text in texts:
        assert warning in text if warning else "processor" not in text
