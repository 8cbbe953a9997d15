"""Which columns of an observation, or of a table of simulations, are data."""

import numpy as np
import pandas as pd
import pytest
import torch
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st

from sbibench.arrays import stream
from sbibench.errors import InputError
from sbibench.io.user_files import read_frozen_observations, read_observation, read_simulations
from sbibench.plugins import load_task
from sbibench.task import Data, Task

COUNTS = stream("counts").poisson(25, 30)
YEARS = pd.DataFrame({"year": range(1991, 2021), "count": COUNTS})
SERIES, SET = Data((30, 1), "counts", "series"), Data((40, 1), structure="set", min_points=2)


class Described(Task):
    def __init__(self, data):
        self.data = data

    def simulate(self, theta, rng):
        raise AssertionError("Reading a file needs no simulation.")


@pytest.fixture
def read(tmp_path):
    def read(text, data):
        (tmp_path / "x.csv").write_text(text)
        return read_observation(tmp_path / "x.csv", Described(data)).tolist()

    return read


@pytest.mark.parametrize(
    ("frame", "options", "data"),
    [
        (YEARS, {}, SERIES),
        (YEARS, {}, Data((30,))),
        (YEARS, {}, SET),
        (YEARS, {"header": False}, SERIES),
        (YEARS, {"index": True}, SERIES),
        (YEARS.iloc[:, ::-1], {}, SERIES),
        (YEARS.assign(year=np.arange(30) ** 2), {}, SERIES),
        (YEARS.assign(year=np.arange(30) / 10), {"header": False}, SERIES),
        (
            YEARS.assign(year=pd.date_range("2020-02-20", periods=30)),
            {"date_format": "%d.%m.%Y"},
            SERIES,
        ),
    ],
)
def test_a_series_leaves_its_time_out(frame, options, data, read):
    assert read(frame.to_csv(**{"index": False, **options}), data) == COUNTS.tolist()


@settings(max_examples=50)
@given(
    st.sampled_from([np.arange(30), COUNTS.cumsum()]),
    st.sampled_from([False, ["day", "n"], ["total", "n"]]),
    st.sampled_from(",;\t "),
    st.booleans(),
    st.sampled_from([Data((30, 2), "counts", "series"), Data((40, 2), "counts", "set", 2)]),
)
def test_a_rising_column_of_data_is_kept(tmp_path_factory, rising, header, separator, index, data):
    frame, path = pd.DataFrame({0: rising, 1: COUNTS}), tmp_path_factory.mktemp("rising") / "x.csv"
    frame.to_csv(path, header=header, sep=separator, index=index)
    assert (read_observation(path, Described(data)) == frame.to_numpy().ravel()).all()


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        (YEARS.to_csv(index=False, header=False), Data((30,)), "one number or two"),
        (YEARS[::-1].to_csv(index=False), Data((30,)), r"shape \(30, 2\)"),
        (pd.DataFrame({"a": COUNTS.cumsum(), "b": COUNTS}).to_csv(index=False), SERIES, "shape"),
        ("date,n\n2020-03-03,5\n2020-03-02,7\n2020-03-01,9\n", Data((3,)), "do not rise"),
        ("site,n\nA,5\nB,7\nTotal,12\n", SET, "line 4 sums up"),
        ("rt\n0.5 s\n0.7\n0.9\n", SET, "line 2, column 1"),
        ('rt\n0.5\n""\n0.9\n', SET, "line 3, column 1 has no value"),
        ("0.5,slow,0.7,0.9", SET, "column 2 has 'slow'"),
        ("[0.5, 0.6, ..., 0.9]", SET, "column 3"),
        ("rt\n０．５\n0.7\n0.9\n", SET, "line 2, column 1"),
        ("site;n\nA;1.234\nB;987\n", SET, "decimals or thousands"),
        (YEARS.year.to_csv(index=False), SERIES, "no values beside its index"),
        ('rt\n""\n0.5\n0.9\n', SET, "line 2, column 1 has no value"),
        ("0\n3\n2\n5\n", SET, "may hold values, or number the columns"),
    ],
)
def test_what_stays_unclear_is_refused(text, data, message, read):
    with pytest.raises(InputError, match=message):
        read(text, data)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x2,x1\n0.5,1.5\n2.5,3.5\n", [1.5, 0.5, 3.5, 2.5]),
        ("x2,x1\n(m),(s)\n0.5,1.5\n2.5,3.5\n", [1.5, 0.5, 3.5, 2.5]),
        ("Run,3\nx2,x1\n# checked\n0.5,1.5\n2.5,3.5\n", [1.5, 0.5, 3.5, 2.5]),
        ("x2,x1,note\n0.5,1.5,\n2.5,3.5,\n", [1.5, 0.5, 3.5, 2.5]),
        (",x2,x1\np2,0.5,1.5\np1,2.5,3.5\n", [3.5, 2.5, 1.5, 0.5]),
        ("t=0.25,t=0.5\n0.5,1.5\n2.5,3.5\n", [0.5, 1.5, 2.5, 3.5]),
        ("t=-2,t=-1\n0.5,1.5\n2.5,3.5\n", [0.5, 1.5, 2.5, 3.5]),
        ("0,1\n2.5,3.5\n", [0, 1, 2.5, 3.5]),
    ],
)
def test_a_tables_columns_come_in_the_order_of_their_numbers(text, expected, read):
    assert read(text, Data((2, 2), structure="set")) == expected


def test_an_observation_in_a_binary_format(tmp_path):
    YEARS.to_parquet(tmp_path / "columns.parquet")
    YEARS.set_index("year").to_parquet(tmp_path / "indexed.parquet")
    torch.save(torch.tensor(COUNTS)[None], tmp_path / "x.pt")
    groups = {"observed_data": xarray.Dataset({"y": ("year", COUNTS)})}
    xarray.DataTree.from_dict(groups).to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    for path in tmp_path.iterdir():
        assert (read_observation(path, Described(SERIES)) == COUNTS).all()


def test_case_counts_are_never_taken_by_position_against_their_names(tmp_path):
    task = load_task("covid", num_days=2)
    frame = pd.DataFrame({"new_deaths": [1, 2], "new_cases": [50, 60], "new_recovered": [7, 8]})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.assign(rate=["1.5%", "2.5%"], note=["", "late"]).to_csv(tmp_path / "a.csv")
    for path in tmp_path.iterdir():
        assert read_observation(path, task).tolist() == [50, 7, 1, 60, 8, 2]
    frame.rename(columns={"new_recovered": "new_healed"}).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="one column of recoveries"):
        read_observation(tmp_path / "a.csv", task)


def test_frozen_observations_are_read_like_any_table_and_checked(tmp_path):
    x, path = np.column_stack([np.arange(10), COUNTS[:10]]), tmp_path / "frozen.csv"
    task = Described(Data((2,), "counts"))
    for options in ({"header": False, "index": False}, {}, {"sep": ";", "header": False}):
        pd.DataFrame(x).to_csv(path, **options)
        assert (read_frozen_observations(path, task, 10) == x).all()
    for spoilt, message in [(x[:9], "9 rows"), (x + 0.5, "row 1.*count"), (x[:, 1], "needs 2")]:
        np.savetxt(path, spoilt, delimiter=",")
        with pytest.raises(InputError, match=message):
            read_frozen_observations(path, task, 10)


def test_simulations_sorted_by_a_whole_parameter_keep_it(tmp_path):
    frame = pd.DataFrame({"Size": range(30), "run": range(1, 31), "count": COUNTS})
    frame.to_csv(tmp_path / "table.csv", index=False)
    theta, x = read_simulations(tmp_path / "table.csv", ("size",))
    assert (np.hstack([theta, x]) == frame[["Size", "count"]].to_numpy()).all()
