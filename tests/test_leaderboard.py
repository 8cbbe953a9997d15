"""The shipped leaderboard, against today's code and the manual."""

import re

import numpy as np
import pytest

from projects import run, scores
from sbibench.errors import InputError
from sbibench.folders import WORKFLOW
from sbibench.plan import Plan
from sbibench.report import leaderboard
from sbibench.report.baselines import check_plan
from sbibench.report.collect import collect
from sbibench.report.manifest import observation_digest
from sbibench.report.results import CELL, read_run
from sbibench.runner.config import BASELINES, complete, overridden, preset_file, read_config

KEY = [*CELL, "metric"]


def test_it_is_what_its_preset_asks_of_todays_plugins(tmp_path):
    """If a version differs, that plug-in has changed: run `make leaderboard` again."""
    shipped = read_run(BASELINES)
    current = collect(Plan(complete(read_config(preset_file("leaderboard")))), tmp_path)
    for task in shipped.manifest["tasks"].values():
        task["observations"] = {}  # a plan does not know them yet
    assert current.manifest == shipped.manifest
    assert sorted(current.scores[KEY].values.tolist()) == sorted(
        shipped.scores[KEY].values.tolist()
    )


def test_its_own_observations_are_the_frozen_ones():
    own = [
        (label, int(number), identity)
        for label, task in read_run(BASELINES).manifest["tasks"].items()
        for number, (origin, identity) in task["observations"].items()
        if origin == "own"
    ]
    assert own
    for label, number, identity in own:
        x = np.loadtxt(WORKFLOW / f"tasks/observations/{label}.csv", delimiter=",", ndmin=2)
        assert observation_digest(x[number - 1]) == identity, label


def test_every_method_stands_in_the_table_by_task():
    shipped = read_run(BASELINES)
    (table,) = (each for each in leaderboard.tables(shipped) if each.name == "c2st-by-task-1000")
    assert {name.split()[0] for name in table.header[1:]} == set(shipped.scores.method)


def test_a_rerun_gives_the_shipped_scores(tmp_path):
    """Versions do not cover the shared library, so this watches the trainer and the references."""
    cell = {"tasks": "projectile", "budgets": 1000, "seeds": 0, "observations": [1, 2, 3]}
    config = cell | {"methods": "rej_abc,npe", "metrics": "c2st", "observation_set": "own"}
    result = run(tmp_path, config | {"baselines": True, "num_test_pairs": 0})
    assert result.returncode == 0, result.stderr
    both = scores(tmp_path).merge(read_run(BASELINES).scores, on=KEY)
    assert {"rej_abc", "npe", "snle", "exact"} <= set(both.method)
    # Another processor rounds differently, and that grows in training.
    assert both.value_x.tolist() == pytest.approx(both.value_y.tolist(), abs=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observation_set": "own"}, "needs `observation_set: sbibm`"),
        ({"num_draws": 500}, "another protocol of c2st"),
        ({"num_test_pairs": 50}, "another protocol of sbc"),
        ({"budgets": 500}, "none of this run's cells"),
    ],
)
def test_a_run_that_would_not_compare_stops_before_it_trains(change, message):
    config = {"baselines": "True", "methods": "linear", "tasks": "slcp"}
    check_plan(Plan(complete(config)))
    with pytest.raises(InputError, match=message):
        check_plan(Plan(complete(config | change)))


def test_a_grid_without_test_pairs_conflicts_with_no_protocol():
    options = {"tasks": "sir", "metrics": "sbc"}
    plan = Plan(complete(overridden(read_config(preset_file("leaderboard")), options)))
    assert plan.protocols == {("sir", "sbc"): "200 test pairs of 100 draws"}
    assert {row.reason for row in plan.rows if row.method == "sbi_nle"} == {"`num_test_pairs` is 0"}


def test_baselines_need_methods_to_stand_beside():
    with pytest.raises(InputError, match="name the `methods`"):
        complete({"baselines": True})


def test_the_readme_quotes_it():
    def rows(text):
        return [
            re.sub(" +", " ", line) for line in text.splitlines() if re.match(r"\| [*\w]", line)
        ]

    excerpt = rows((WORKFLOW / "README.md").read_text().partition("\n## Headline")[0])
    assert len(excerpt) > 5
    assert set(excerpt) <= set(rows((BASELINES / "tables/leaderboard.md").read_text()))
