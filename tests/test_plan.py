import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from projects import write
from sbibench.errors import InputError
from sbibench.plugins import available
from sbibench.plugins.scaffold import write_example
from sbibench.runner import schedule
from sbibench.runner.config import PRESETS, complete, overridden, read_config
from sbibench.runner.jobs import Fit
from sbibench.runner.plan import Plan

METHOD = '''"""Mine."""
from sbibench.method import method
from . import _helper

@method(amortized=True)
def fit(problem, *, depth=1):
    return _helper.VALUE
'''


def outputs(**config):
    return set(Plan(complete(config)).jobs)


def kinds(paths):
    return {re.split("[-.]", Path(path).name)[0] for path in paths}


@pytest.mark.parametrize("preset", sorted(PRESETS.glob("*.yaml")), ids=lambda path: path.stem)
def test_presets_are_valid(preset):
    assert Plan(complete(read_config(preset))).rows


def test_configs_as_people_type_them():
    typed = {"Tasks": "SLCP, two-moons", "budgets": ["1e3", "10_000", 1000.0], "seeds": 3}
    clean = {"tasks": ["slcp", "two_moons"], "budgets": [1000, 10_000], "seeds": [3]}
    assert complete(typed | {"observation-set": "Own"}) == complete(clean)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"tasks": "slpc"}, "Unknown task 'slpc'. Did you mean 'slcp'.*two_moons"),
        ({"methods": ["npe", "x"]}, "Unknown method 'x'.*rej_abc"),
        ({"metrics": "accuracy"}, "Unknown metric 'accuracy'.*c2st"),
        ({"budget": 1000}, "Unknown config key 'budget'.*budgets"),
        *(
            ({"budgets": bad}, "budgets.*from 100 to")
            for bad in (0, -5, 99, 150.5, "lots", 1e9, [], True)
        ),
        ({"budgets": "10,000"}, "without commas"),
        ({"budgets": "100.000"}, "without a point"),
        ({"variants": {"wide": {"method": "npe", "width": 1.5}}}, "width of npe takes int"),
        ({"observations": 11}, "from 1 to 10"),
        ({"observations": []}, "no `observation_files`"),
        ({"observation_set": "theirs"}, "own or sbibm"),
        ({"observation_files": {"slcp": "missing.csv"}}, "missing.csv does not exist"),
        ({"variants": {"wide": {"method": "npe", "widht": 1}}}, "setting of npe 'widht'.*width"),
        ({"variants": {"npe": {"method": "nle"}}}, "a name that no method has"),
        ({"grids": [{"budgets": 5}]}, "budgets.*from 100 to"),
        ({"grids": [{"out": "elsewhere"}]}, "Unknown key of a grid 'out'"),
        ({"rivals": {"two_moons": "slcp"}}, "must be among the tasks"),
        ({"study": "nope"}, "Unknown study 'nope'"),
        ({"variants": {"a b": {"method": "nle"}}}, "variants"),
    ],
)
def test_bad_configs_name_the_cause_and_the_choices(config, message):
    with pytest.raises(InputError, match=message):
        complete(config)


def test_growing_a_grid_reuses_what_is_there():
    small = outputs(methods="npe", metrics="c2st", budgets=1000, tasks="slcp")
    assert small < outputs(methods="npe,nle", metrics="c2st,sbc", seeds="0,1", tasks="sir,slcp")
    assert kinds(outputs(metrics=list(available("metric"))) - outputs()) == {"score", "truths"}
    assert kinds(outputs(observations="1,2,3", methods="npe") - outputs()) == {
        "reference", "draws", "score"
    }  # fmt: skip


def test_only_what_a_metric_needs_is_planned():
    assert "test_pairs" not in " ".join(outputs(metrics="c2st,mmd"))
    assert not kinds(outputs(metrics="sbc")) & {"observations", "reference"}
    assert not outputs(metrics="sbc", methods="snle")


def test_amortized_methods_fit_once_and_share_their_simulations():
    plan = Plan(
        complete({"tasks": "slcp", "methods": "npe,snpe", "budgets": 500, "observations": "1,2,3"})
    )
    fits = [job for job in plan.jobs.values() if isinstance(job, Fit)]
    assert [fit.method.label for fit in fits] == ["npe"] + ["snpe"] * 3
    assert len({fit.simulations for fit in fits}) == 1


def test_only_a_change_of_code_or_settings_reruns_a_method(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "methods").mkdir()
    (tmp_path / "methods/mine.py").write_text(METHOD)
    helper = tmp_path / "methods/_helper.py"
    helper.write_text("VALUE = 1")
    before = outputs(methods="mine,npe")
    helper.write_text('"""Prose."""\n\nVALUE = (1)  # and a comment')
    assert outputs(methods="mine,npe") == before
    helper.write_text("VALUE = 2")
    changed = outputs(methods="mine,npe") - before
    assert kinds(changed) == {"fit", "draws", "score"}
    assert all("/mine/" in path for path in changed)
    first, second = (
        outputs(methods="v", variants={"v": {"method": "mine", "depth": k}}) for k in (1, 2)
    )
    assert kinds(first - second) == {"fit", "draws", "score"}


def test_yaml_does_not_reinterpret_what_was_typed(tmp_path):
    def read(text):
        (tmp_path / "grid.yaml").write_text(text)
        return complete(read_config(tmp_path / "grid.yaml"))

    config = read(
        "seeds: [010, 8]\nobservation_files:\nmethods: v\nvariants: {v: {method: npe, width: 1e2}}"
    )
    assert config["seeds"] == [10, 8]
    assert repr(Plan(config).choices["method"]["v"].settings) == "{'width': 100}"
    for text, message in [("seeds: 1:5", "Bad `seeds`"), ("seeds: 1\nseeds: 2", "given twice")]:
        with pytest.raises(InputError, match=message):
            read(text)


def test_a_plugins_own_files_count_as_its_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script, rule = write_example("method", "mine", external=True)
    write_example("task", "decay")
    grid = {"tasks": "decay", "methods": "mine,npe"}
    before = outputs(**grid)
    rule.write_text(rule.read_text().replace("nearest", "closest") + "# a comment\n")
    write(tmp_path, {"methods/mine/__pycache__/a.pyc": "", "methods/mine.smk~": ""})
    assert outputs(**grid) == before
    script.write_text("pass")
    changed = outputs(**grid) - before
    assert changed
    assert all("/mine/" in path for path in changed)
    before = outputs(**grid)
    write(tmp_path, {"tasks/decay.npz": "a cache", "lib/model.jl": "1"})
    assert outputs(**grid) == before
    (tmp_path / "methods/mine/lib").symlink_to(tmp_path / "lib")
    assert outputs(**grid) != before
    write(tmp_path, {"tasks/decay.py": "import h5py\nh5py.File('grid.h5')", "grid.h5": "a table"})
    before = outputs(**grid)
    write(tmp_path, {"grid.h5": "another table"})
    assert not outputs(**grid) & before


@pytest.mark.parametrize(("on_cluster", "sizes"), [(False, {1}), (True, {1, 2, 4, 6})])
def test_short_jobs_are_batched_on_a_cluster(on_cluster, sizes):
    plan = Plan(complete({"methods": "snle,npe", "metrics": "sbc,mmd", "observation_set": "sbibm"}))
    workflow = SimpleNamespace(remote_exec=False, non_local_exec=on_cluster)
    batch_of = schedule.Schedule(plan, workflow, str).batch_of
    assert batch_of.keys() == plan.jobs.keys()
    assert {len(batch.jobs) for batch in batch_of.values()} == sizes


def test_grids_add_up_and_options_reach_them_all():
    config = {
        "tasks": "slcp",
        "metrics": "mmd",
        "observations": 1,
        "budgets": 100,
        "full": {"seeds": "0,1"},
    }
    config["grids"] = [
        {"methods": "npe"},
        {"methods": "npe,nle", "budgets": "100,200", "full": {"budgets": 900}},
    ]

    def cells(**options):
        return [row.cell[1:] for row in Plan(complete(overridden(config, options))).rows]

    assert cells() == [("npe", 100, 0), ("npe", 200, 0), ("nle", 100, 0), ("nle", 200, 0)]
    assert {cell[1:] for cell in cells(size="full")} == {(100, 0), (100, 1), (900, 0), (900, 1)}
    assert cells(size="full", budgets=300, seeds=7) == [("npe", 300, 7), ("nle", 300, 7)]
    with pytest.raises(InputError, match="that the first lacks"):
        Plan(complete(config | {"grids": [{}, {"metrics": "sbc"}]}))
    config["grids"][1]["num_draws"] = 500
    with pytest.raises(InputError, match="10,000 draws, another with 500"):
        cells()
