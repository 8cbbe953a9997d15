"""The shipped leaderboard, against today's code and the manual."""

import re

import numpy as np
import pytest

from projects import write
from sbibench.errors import InputError
from sbibench.folders import WORKFLOW
from sbibench.report import leaderboard
from sbibench.report.baselines import check_plan
from sbibench.report.manifest import observation_digest
from sbibench.report.results import read_run
from sbibench.runner.config import BASELINES, complete, overridden, preset_file, read_config
from sbibench.runner.plan import Plan


def test_todays_tasks_and_metrics_can_stand_beside_it():
    """If an edit leaves a plug-in's shipped rows valid, add its version to `comparable.json`."""
    check_plan(Plan(complete({"baselines": True, "methods": "linear"})))


def test_an_edited_task_cannot_stand_beside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edited = (WORKFLOW / "tasks/slcp.py").read_text().replace("JITTER = 1e-6", "JITTER = 1e-2")
    write(tmp_path, {"tasks/slcp.py": edited})
    with pytest.raises(InputError, match="task slcp differs in its version"):
        check_plan(Plan(complete({"baselines": True, "methods": "linear", "tasks": "slcp"})))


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
    assert {row.reason for row in plan.rows if "sbi_nle" in row.cell} == {"`num_test_pairs` is 0"}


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
