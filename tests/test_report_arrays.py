"""Figures find the arrays of their own rows, on a real run with a user's files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from projects import compute_here, enter
from sbibench.report import render
from sbibench.report.collect import collect
from sbibench.report.figures import figures
from sbibench.report.results import SCORE_COLUMNS, merged, read_run
from sbibench.runner.config import complete
from sbibench.runner.plan import Plan
from sbibench.studies._shared import posteriors

TASK = '''"""Without a likelihood."""
from scipy.stats import norm
from sbibench.other_priors import Marginals
from sbibench.task import Data, Task

class Blind(Task):
    parameter_names = ("rate", "size")
    prior = Marginals([norm(), norm()])
    data = Data((2,))

    def simulate(self, theta, rng):
        return theta + 0.1 * rng.normal(size=theta.shape)
'''


@pytest.fixture
def results(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)
    Path("tasks").mkdir()
    Path("tasks/blind.py").write_text(TASK)
    Path("a.csv").write_text("1\n1")
    Path("b.csv").write_text("-1\n-1")
    config = {"tasks": "blind", "methods": "linear", "metrics": "sbc,distinct_share"}
    config |= {"budgets": 200, "num_draws": 100, "num_test_pairs": 20, "observations": 1}
    config["out"] = str(tmp_path)
    plan = Plan(complete(config | {"observation_files": {"blind": ["a.csv", "b.csv"]}}))
    compute_here(plan)
    return collect(plan)


def reread(results, folder, scores):
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    (folder / "scores.csv").write_text(render.tidy_csv(scores))
    (folder / "runs.csv").write_text(render.tidy_csv(results.runs.drop(columns="folder")))
    pd.Series(results.manifest).to_json(folder / "tables/manifest.json")
    return read_run(folder)


def test_each_file_gets_a_figure_with_the_parameters_names(results):
    drawn = dict(figures(results))
    for name, centre in (("file_a", 1), ("file_b", -1)):
        axes = drawn[f"posterior/blind-200-{name}"].axes[0]
        assert (axes.get_xlabel(), axes.get_ylabel()) == ("rate", "size")
        assert np.mean(axes.lines[0].get_xdata()) == pytest.approx(centre, abs=0.1)
    assert "posterior/blind-200" in drawn
    of_a_study = dict(posteriors(results, "blind", "distinct_share", "p"))
    assert list(of_a_study) == ["p", "p-file_a", "p-file_b"]


def test_arrays_are_found_whatever_the_rounding_or_the_other_runs(results, tmp_path):
    scores = results.scores[SCORE_COLUMNS]
    same = reread(results, tmp_path, scores)
    pd.testing.assert_frame_equal(same.scores[SCORE_COLUMNS], scores, check_dtype=False, rtol=0)
    other = reread(results, tmp_path / "other", scores[scores.metric != "sbc"])
    rounded = reread(results, tmp_path, scores.assign(value=scores.value + 1e-9))
    for each in (rounded, merged([same, other])):
        assert "curves" in each.details(next(each.rows(metric="sbc")))
    assert "calibration/blind-sbc" in dict(figures(rounded))
