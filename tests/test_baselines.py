"""A user's rows beside a leaderboard, here a made-up one."""

import pytest

from fake_runs import write_run
from sbibench.cli import main
from sbibench.errors import InputError
from sbibench.report import baselines, prose
from sbibench.report.results import read_run


@pytest.fixture(autouse=True)
def shipped(tmp_path, monkeypatch):
    folder = write_run(tmp_path / "shipped", {"npe": 0.6, "nle": 0.55}, ("slcp", "sir"))
    monkeypatch.setattr(baselines, "BASELINES", folder)


def beside(folder, means, **options):
    return baselines.merge_runs([read_run(write_run(folder / "own", means, **options))], True)


def test_baselines_are_cut_to_the_runs_cells(tmp_path):
    results = beside(tmp_path, {"mine": 0.5}, seeds=1, observations=2)
    summary = results.summary.set_index("method")
    assert summary["mean"].to_dict() == pytest.approx(
        {"mine": 0.53, "npe": 0.63, "nle": 0.58}, abs=0.004
    )
    assert summary.seeds.to_dict() == {"mine": 1, "npe": 3, "nle": 3}
    assert set(results.runs.task) == set(results.manifest["tasks"]) == {"slcp"}
    assert "we ran mine on slcp" in prose.protocol(results)
    assert "Rows of npe and nle are quoted" in prose.protocol(results)


def test_a_method_of_the_run_is_not_mixed_with_its_shipped_rows(tmp_path):
    first = beside(tmp_path, {"mine": 0.5}, tasks=("slcp", "sir"))
    second = read_run(write_run(tmp_path / "npe", {"npe": 0.8}, seeds=1))
    for runs, add_shipped in (
        ([first, second], False),
        ([second, first], False),
        ([first, second], True),
    ):
        results = baselines.merge_runs(runs, add_shipped)
        means = results.summary.query("method == 'npe'").set_index("task")["mean"]
        assert means.to_dict() == pytest.approx({"slcp": 0.91, "sir": 0.71}, abs=0.004)
        assert results.traits("task", "slcp")["shipped"] == ["nle"]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("tasks slcp version", "2", "task slcp differs in its version"),
        ("tasks slcp observations", {"1": ["own", "digest 1"]}, "own observations in one"),
        ("tasks slcp protocols", {"c2st": "500 draws"}, "another protocol of c2st"),
        ("metrics c2st version", "2", "metric c2st differs"),
    ],
)
def test_other_rows_are_refused(path, value, message, tmp_path):
    kind, label, key = path.split()
    with pytest.raises(InputError, match=f"{message}.*shipped leaderboard"):
        beside(tmp_path, {"mine": 0.5}, edit=lambda _, m: m[kind][label].update({key: value}))


def test_a_study_is_not_silently_dropped(tmp_path):
    with pytest.raises(InputError, match="takes no `baselines`"):
        beside(tmp_path, {"mine": 0.5}, edit=lambda _, manifest: manifest.update(study="jana"))


def test_a_run_with_nothing_to_compare_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"none of this run's cells.*budgets 1000; metrics c2st"):
        beside(tmp_path, {"mine": 0.5}, metric="kl")


def test_a_report_with_baselines_can_be_reported_again(tmp_path):
    source = write_run(tmp_path / "own", {"mine": 0.5}, ("slcp", "my_task"))
    for out in (tmp_path / "first", tmp_path / "second"):
        assert main(["report", str(source), "--baselines", "--brief", "--out", str(out)]) == 0
        source = out
    for name in ("scores.csv", "tables/leaderboard.md", "tables/protocol.md"):
        assert (out / name).read_text() == (tmp_path / "first" / name).read_text()
    assert "Not run here: npe, nle." in (out / "tables/leaderboard.md").read_text()
