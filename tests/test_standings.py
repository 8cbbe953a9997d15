"""What a table says about who is best, on scores whose truth is known."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fake_runs import write_run
from sbibench.arrays import stream
from sbibench.report import baselines, leaderboard, legend, mean_ranks
from sbibench.report.collect import collect
from sbibench.report.results import CELL, Results, read_run
from sbibench.runner.config import BASELINES, complete
from sbibench.runner.plan import Plan

TRAITS = {"prior": {"control": True}, "snpe": {"amortized": False}}


def results_of(values, edit=None, metric=None, observations=None):
    """`values` has an array (tasks, seeds, observations) per method; NaN is a failure."""
    rows = [
        [f"t{task}", method, 1000, seed, observations[k] if observations else str(k + 1), value]
        for method, own in values.items()
        for (task, seed, k), value in np.ndenumerate(np.array(own, float, ndmin=3))
    ]
    scores = pd.DataFrame(rows, columns=[*CELL, "value"])
    status = np.where(scores.value.isna(), "failed", "ok")
    scores = scores.assign(metric="m", status=status, note="", num_draws=10_000)
    manifest = {
        "tasks": {task: {"name": task} for task in scores.task},
        "methods": {name: {"name": name} | TRAITS.get(name, {}) for name in values},
        "metrics": {"m": {"name": "m"} | (metric or {"ideal": 0.5})},
    }
    runs = runs_of(scores)
    return Results(edit(scores) if edit else scores, runs, manifest)


def runs_of(scores):
    costs = ["simulations", "likelihood_evaluations", "peak_memory_mb"]
    costs += ["simulate_seconds", "train_seconds", "posterior_seconds"]
    return scores[[*CELL, "status"]].assign(**dict.fromkeys(costs, 1), file="", folder=Path())


def marked(results):
    cells = results.summary
    return cells.method[cells.best].tolist(), cells.method[cells.tied].tolist()


def around(mean, of_seeds=(-0.002, 0, 0.002)):
    return mean + np.array(of_seeds)[:, None] + np.linspace(-0.01, 0.01, 5)


def ranks(results):
    (table,) = mean_ranks.tables(results)
    return table.header[1], {row[0].text: row[1].text for row in table.rows}


def test_a_tie_does_not_skip_a_better_mean():
    values = {"best": around(0.6), "erratic": around(0.8, (-0.25, 0.1, 0.15))}
    assert marked(results_of(values)) == (["best"], ["erratic"])
    assert marked(results_of(values | {"steady": around(0.64)})) == (["best"], [])


def test_a_lack_of_seeds_makes_no_tie():
    noisy = around(0.6, (-0.05, 0, 0.05))
    for few in ({"a": noisy, "b": around(0.61, [0])}, {"a": around(0.59, [0]), "b": noisy}):
        assert marked(results_of(few)) == (["a"], [])
    assert marked(results_of({"a": noisy, "snpe": around(0.61, [0])})) == (["a"], [])


@pytest.mark.parametrize(
    ("best", "prior", "metric", "winners"),
    [
        (0.9, 0.995, {"ideal": 0.5}, ["a"]),
        (0.99, 0.995, {"ideal": 0.5}, []),
        (0.9, 0.8, {"ideal": 0.5}, []),
        ([0.5, 0.9, 0.6], [0.7, 0.7, 0.8], {"ideal": 0.5}, []),
        (0.9, 0.1, {"ideal": 1.0}, ["a"]),
        (-3, -5, {"ideal": None}, ["a"]),
        (-3, -2, {"ideal": None}, []),
        (3, np.inf, {"ideal": 0.0}, ["a"]),
    ],
)
def test_a_winner_must_beat_the_prior(best, prior, metric, winners):
    worse = np.add(best, 0.005 if metric["ideal"] in (0, 0.5) else -0.005)
    results = results_of({"a": best, "b": worse, "prior": prior}, metric=metric)
    assert marked(results) == (winners, [])


def test_a_method_level_with_the_prior_does_not_tie():
    values = {"a": around(0.9, (-0.08, 0, 0.08)), "b": around(0.99), "prior": around(0.99, [0])}
    assert marked(results_of(values))[1] == []
    del values["prior"]
    assert marked(results_of(values)) == (["a"], ["b"])


def test_fewer_draws_never_rank_better():
    draws = {"k25": 25, "k1000": 1000, "k4000": 4000, "all": 10_000}
    values = {name: np.full((2, 1, 2), 0.6 + k / 50) for k, name in enumerate(draws)}
    results = results_of(values, lambda s: s.assign(effective_draws=s.method.map(draws)))
    assert list(ranks(results)[1]) == ["k4000", "all", "k1000", "k25"]
    assert marked(results) == (["k4000", "k4000"], [])
    board = leaderboard.tables(results)[-1]
    assert [entry.text for entry in board.rows[-1][:2]] == ["k25", "0.600 (25 draws)"]
    assert any("(N draws)" in note for note in legend.of_leaderboard(results))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.lists(st.sampled_from("vfna"), min_size=4, max_size=4))
def test_a_crash_an_absence_or_an_n_a_moves_no_other_rank(seed, states):
    """On each task, the newcomer has a value, fails, is n/a or is absent."""
    states[seed % 4] = states[seed % 4].replace("v", "f")
    values = {name: stream(seed, name).uniform(0.5, 1, (4, 1, 2)) for name in "abcx"}

    def edit(scores):
        state = scores.task.map(lambda task: states[int(task[1])]).where(scores.method == "x", "v")
        status = state.map({"v": "ok", "f": "failed", "n": "not_applicable"})
        return scores.assign(status=status, value=scores.value.where(state == "v"))[state != "a"]

    header, with_it = ranks(results_of(values, edit))
    with_it.pop("x", None)
    del values["x"]
    expected = pd.DataFrame({k: v.mean((1, 2)) for k, v in values.items()}).rank(axis=1).mean()
    assert (header, with_it) == ("m (4 tasks)", expected.map("{:.2f}".format).to_dict())


def test_a_method_on_fewer_observations_moves_no_other_rank():
    values = {"a": [[[0.6, 0.9]]] * 2, "b": [[[0.7, 0.7]]] * 2, "x": [[[0.65]]] * 2}
    assert ranks(results_of(values))[1] == {"b": "1.00", "a": "2.00", "x": "(1.50)"}


def test_a_failure_ranks_last_if_no_two_methods_are_without_one():
    values = {"a": [[[0.7]], [[0.7]], [[0.7]]], "b": [[[0.6]], [[np.nan]], [[np.nan]]]}
    assert ranks(results_of(values)) == ("m (3 tasks)", {"a": "1.33", "b": "1.67"})


def test_each_file_has_a_table_of_its_own():
    values = {"a": [[[0.6, 0.5, 0.9]]] * 2, "b": [[[0.7, 0.9, 0.5]]] * 2}
    results = results_of(values, observations=["1", "file_x", "file_y"])
    first_rows = {t.name: [e.text for e in t.rows[0][:2]] for t in leaderboard.tables(results)}
    assert first_rows["t0, file_x-1000"] == ["a", "0.500"]
    assert first_rows["t0, file_y-1000"] == ["b", "0.500"]
    assert first_rows["t0-1000"] == ["a", "0.600"]
    assert first_rows["ranks-1000"] == ["a", "1.00"]


def test_p_values_are_not_averaged():
    values = {"a": [[0.002, 0.9], [0.4, 0.5]], "b": 0.36}
    metric = {"ideal": None, "ranks": False}
    cells = results_of(values, lambda s: s.assign(p_value=s.value), metric).summary
    assert cells["mean"].isna().all()
    assert cells.text[cells.seeds == 2].tolist()[-1] == "0.0020 to 0.900 ✗ 1 of 4"
    assert cells.text[cells.method == "b"].tolist() == ["0.360"]


def test_notes_mean_nothing_and_columns_do():
    values, phrases = {"a": 0.6, "b": 0.7, "c": 0.8}, "fails: p = 0.01; uses the true likelihood"
    results = results_of(values, lambda s: s.assign(note=phrases))
    assert results.summary.text.tolist() == ["0.600", "0.700", "0.800"]
    for flag, mark in (("uses_true_likelihood", "‡"), ("own_test_pairs", "§")):
        results = results_of(values, lambda s, flag=flag: s.assign(**{flag: s.method == "a"}))
        assert (results.summary.text[0], marked(results)[0]) == (f"0.600 {mark}", ["b"])


def test_the_facts_of_an_earlier_release_come_from_its_notes(tmp_path):
    cases = [
        ("npe", "sbc", "fails: p = 0.012 over 200 test pairs"),
        ("snle", "sbc", "passes: p = 0.500 over 20 test pairs"),
        ("npe", "c2st", "only 1,250 effective draws: noisy, and may miss differences"),
        ("snle", "c2st", "median of ℓ; uses the true likelihood"),
        ("npe", "out_of_simulation", ""),
    ]

    def edit(scores, manifest):
        for k, case in enumerate(cases):
            scores.loc[k, ["method", "metric", "note", "value", "seed"]] = [*case, 0.1 + 0.2, 1]
            manifest["metrics"][case[1]] = {"name": case[1]}
        protocol = "200 test pairs of 100 draws, and 20 for sequential methods"
        manifest["tasks"]["slcp"]["protocols"]["sbc"] = protocol

    folder = write_run(tmp_path, {"npe": 0.6, "snle": 0.6}, seeds=1, observations=5, edit=edit)
    scores = read_run(folder).scores[:5]
    assert scores.p_value.fillna(-1).tolist() == [0.012, 0.5, -1, -1, 0.1 + 0.2]
    assert scores.own_test_pairs.tolist() == [False, True, False, False, False]
    assert scores.uses_true_likelihood.tolist() == [False, False, False, True, False]
    assert (scores.effective_draws / scores.num_draws)[2] == 0.125


def test_tables_name_the_quoted_rows_and_their_release(tmp_path, monkeypatch):
    for name, method, release in (("shipped", "npe", "0.4.0"), ("own", "mine", "0.9.0")):
        file = write_run(tmp_path / name, {method: 0.6}, ("slcp", "sir")) / "runs.csv"
        versions = json.dumps({"sbibench": release})
        pd.read_csv(file).assign(versions=versions).to_csv(file, index=False)
    monkeypatch.setattr(baselines, "BASELINES", tmp_path / "shipped")
    tables = leaderboard.tables(baselines.merge_runs([read_run(tmp_path / "own")], True))
    ending = "0.9.0: mine. Quoted from the shipped leaderboard, made with sbibench 0.4.0: npe."
    assert [table.caption.endswith(ending) for table in tables] == [True] * 4


def test_no_marked_value_of_the_shipped_leaderboard_is_worse_than_a_plain_one():
    cells = read_run(BASELINES).summary.query("competes").sort_values("shortfall")
    for _, column in cells.groupby(["panel", "budget", "metric"]):
        marks = (2 * column.best + column.tied).tolist()
        assert all(first >= second for first, second in itertools.pairwise(marks))
        assert column.shortfall[column.best].nunique() <= 1


def test_a_crash_where_a_metric_would_not_apply_leaves_the_shipped_ranks():
    shipped = read_run(BASELINES)
    scores = shipped.scores.query("budget == 1000 and metric == 'lml_error'")
    crashy = scores.query("method == 'rej_abc'").assign(method="crashy")
    crashy.loc[crashy.task.isin(["bump_hunt", "bimodal_mixture", "sir"]), "status"] = "failed"
    shipped.manifest["methods"]["crashy"] = {"name": "crashy"}
    (header, without), with_it = (
        ranks(Results(rows, shipped.runs, shipped.manifest))
        for rows in (scores, pd.concat([scores, crashy], ignore_index=True))
    )
    assert with_it == (header, without | {"crashy": "failed"})


@pytest.mark.parametrize(("num_pairs", "apart"), [(20, ["snpe"]), (200, [])])
def test_a_run_records_which_methods_had_their_own_test_pairs(num_pairs, apart, tmp_path):
    config = {"tasks": "slcp", "methods": "npe,snpe", "metrics": "elpd,c2st", "budgets": 100}
    plan = Plan(complete(config | {"num_sequential_test_pairs": num_pairs, "out": str(tmp_path)}))
    scores = collect(plan).scores
    assert scores.method[scores.own_test_pairs].tolist() == apart
