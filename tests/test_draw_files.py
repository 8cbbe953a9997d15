"""Draws as samplers save them, and the matching of their parameters with a reference's."""

import gzip
import json
import pickle
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from sbibench.arrays import stream
from sbibench.cli import main
from sbibench.errors import InputError
from sbibench.io import draw_files
from sbibench.io.draw_files import Draws, read_draws
from sbibench.io.matching import lined_up
from sbibench.io.storage import Record, save
from sbibench.io.tables import Table
from sbibench.plugins import find
from sbibench.plugins.scoring import score_files

VALUES = stream("draws").normal([13, 45], [2, 20], (40, 2))
FRAME = pd.DataFrame(VALUES, columns=["speed", "angle"])
NOISE = stream("noise").random(40)


def against(path, names=("speed", "angle"), values=VALUES):
    reference = Draws(Table(values, tuple(names)))
    return lined_up(read_draws(path, reference).table, reference.table)[0]


@pytest.fixture
def csv(tmp_path):
    def write(frame, name="draws.csv", **options):
        frame.to_csv(tmp_path / name, **{"index": False, **options})
        return tmp_path / name

    return write


def test_stan_keeps_neither_its_statistics_nor_its_warm_up(tmp_path):
    frame = pd.DataFrame({"lp__": NOISE, "divergent__": 0, "weight": VALUES[:, 0]})
    header, rows = frame.assign(energy=VALUES[:, 1]).to_csv(index=False).split("\n", 1)
    (tmp_path / "stan.csv").write_text(
        f"# model = m\n{header}\n-90,1,500,500\n# Adaptation terminated\n# 0.09, 1.01, 2, 3\n"
        f"{rows}# \n#  Elapsed Time: 0.01 seconds\n"
    )
    draws = read_draws(tmp_path / "stan.csv")
    assert (draws.table.names, draws.weights) == (("weight", "energy"), None)
    assert (draws.values == VALUES).all()


@pytest.mark.parametrize(
    "own",
    [
        {"chain": 0, "draw": range(40), "lp": NOISE, "energy": NOISE, "diverging": False},
        {"lp": NOISE, "tree_depth": 3, "step_size": 0.1, "energy": NOISE, "speed_log__": NOISE},
        {"walker": np.arange(40) % 4, "step": np.arange(40) // 4, "log_prob": NOISE},
        {"lnprob": NOISE},
        {".chain": 1, ".iteration": range(40), ".draw": range(40), "log_lik[1]": NOISE},
        {"potential_energy": NOISE, "num_steps": 7, "accept_prob": NOISE},
        {"logl": NOISE, "logvol": NOISE, "logz": NOISE, "logwt": 0.0},
        {"log_likelihood": NOISE, "log_prior": NOISE},
        {"Unnamed: 0.1": range(40), "Unnamed: 0": range(40)},
        {"('sample_stats', 'anything')": NOISE},
    ],
)
def test_a_samplers_own_columns_are_no_parameters(own, csv):
    assert (read_draws(csv(pd.DataFrame(own).join(FRAME))).values == VALUES).all()


@pytest.mark.parametrize("name", ["weight", "logP", "lp", "energy", "step"])
def test_a_parameter_of_the_reference_is_one_whatever_its_name(name, csv):
    path = csv(FRAME.rename(columns={"speed": name}).iloc[:, ::-1].assign(tree_depth=3))
    assert (against(path, [name, "angle"]) == VALUES).all()


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (["SPEED", "Angle"], ["speed", "angle"]),
        (["speed (m/s)", "angle [deg]"], ["speed", "angle"]),
        (["a", "A"], ["a", "A"]),
        (["lambda_0", "Mu"], ["λ₀", "μ"]),
        (["b[0]", "b[1]"], ["b.1", "b.2"]),
        (["m[0,1]", "m[1,0]"], ["m.1.2", "m.2.1"]),
        (["theta[speed]", "theta[angle]"], ["speed", "angle"]),
        (["theta9", "theta10"], ["speed", "angle"]),
        (["theta1", "theta2"], []),
    ],
)
def test_columns_are_matched_by_name(names, wanted, csv):
    path = csv(pd.DataFrame(VALUES, columns=names).iloc[:, ::-1])
    assert (against(path, wanted) == VALUES).all()


@settings(max_examples=25)
@given(st.permutations(["mu", "beta.1", "beta.2", "lp__", "y_rep.1"]), st.sampled_from(",;\t "))
def test_the_order_of_named_columns_does_not_matter(tmp_path_factory, order, separator):
    frame = pd.DataFrame(stream(*order).normal(size=(30, 5)), columns=order)
    frame.to_csv(path := tmp_path_factory.mktemp("order") / "d.csv", sep=separator, index=False)
    values = frame[["beta.1", "beta.2", "mu"]].to_numpy()
    assert (against(path, ["β₀", "β₁", "μ"], values) == values).all()


@pytest.mark.parametrize(
    ("frame", "wanted", "message"),
    [
        (FRAME, ["v", "phi"], "columns do not match"),
        (FRAME, ["speed", "height"], "columns do not match"),
        (FRAME.set_axis(["p0", "p1"], axis=1), ["h", "p₀"], "columns do not match"),
        (FRAME.set_axis(["b2", "b3"], axis=1), ["b1", "b2"], "columns do not match"),
        (FRAME.assign(w=NOISE), ["speed", "angle"], r"3 parameters \(speed, angle, w\)"),
        (FRAME.set_axis(["b1", "b2"], axis=1).assign(b0=NOISE), ["b1", "b2"], "3 parameters"),
        (FRAME.iloc[:, ::-1], [], "another order"),
        (FRAME.assign(speed=[f"{v} m/s" for v in FRAME.speed]), ["speed", "angle"], "not a number"),
        (FRAME.assign(speed=range(40)), ["speed", "angle"], "an index or a parameter"),
    ],
)
def test_columns_that_may_be_others_are_refused(frame, wanted, message, csv):
    with pytest.raises(InputError, match=message):
        against(csv(frame), wanted)


def test_whole_draws_under_numbered_columns_do_not_become_decimals(csv):
    with pytest.raises(InputError, match="may hold values, or number the columns"):
        read_draws(csv(pd.DataFrame([[2, 3], [1, 1]])))


def test_poor_draws_are_not_taken_for_swapped_ones(csv):
    assert (against(csv(FRAME * [3, 0.1]), []) == VALUES * [3, 0.1]).all()


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("sizes", [np.arange(40), np.arange(40) ** 2])
def test_draws_sorted_by_a_whole_parameter_keep_it(sizes, header, csv):
    frame = pd.DataFrame({"size": sizes, "rate": NOISE})
    values = frame.to_numpy()
    assert (against(csv(frame, header=header), frame.columns, values[::-1]) == values).all()


@pytest.mark.parametrize("options", [{"header": False}, {"index_label": "X"}])
def test_row_numbers_in_either_file_are_no_parameter(options, csv):
    numbered, plain = read_draws(csv(FRAME, index=True, **options)).table, Table(VALUES)
    for pair in [(numbered, plain), (plain, numbered), (numbered, numbered)]:
        assert (np.array(lined_up(*pair)) == VALUES).all()


def test_a_reference_names_its_parameters(tmp_path, monkeypatch, csv):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.csv").write_text("17.86")
    assert main(["reference", "projectile", "--x-o", "x.csv", "--out", "new.npz"]) == 0
    with np.load("new.npz") as file:
        draws, names = file["samples"][:600], file["parameter_names"].tolist()
    assert names == ["speed", "angle"]
    swapped = csv(pd.DataFrame(draws[300:, ::-1], columns=["Angle", "speed"]))
    for record in [
        Record({"samples": draws[:300], "parameter_names": names}),
        Record({"reference": draws[:300], "x_o": [17.86]}, {"parameter_names": names}),  # a run's
        Record({"samples": draws[:300]}, {"task": "projectile"}),  # the first release's
    ]:
        save(tmp_path / "reference.npz", record)
        scores = score_files(swapped, tmp_path / "reference.npz", [find("metric", "mmd")])
        assert scores["mmd"].value < 0.1  # 0.63 in the file's order


def arviz(path, **variables):
    statistics = xarray.Dataset({"lp": (("chain", "draw"), NOISE.reshape(4, 10))})
    groups = {"posterior": xarray.Dataset(variables), "sample_stats": statistics}
    xarray.DataTree.from_dict(groups).to_netcdf(path, engine="h5netcdf")
    return path


def test_arviz_gives_its_posterior(tmp_path, rng):
    values = rng.normal(size=(4, 10, 3))
    path = arviz(
        tmp_path / "fit.nc",
        weight=(("draw", "chain"), values[..., 2].T),
        b=(("chain", "draw", "b_dim_0"), values[..., :2]),
        log_lik=(("chain", "draw", "point"), values),
    )
    assert read_draws(path).table.names == ("weight", "b[0]", "b[1]")
    values = values.reshape(40, 3)
    assert (against(path, ["b1", "b2", "weight"], values) == values).all()
    xarray.DataTree.from_dict({"prior": xarray.Dataset()}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(InputError, match="no group `posterior`, only prior"):
        read_draws(path)


@pytest.mark.parametrize("index", [None, 3 * np.arange(40)[::-1], pd.Index(NOISE, name="key")])
def test_parquet_gives_its_numbers_but_not_its_index(index, tmp_path):
    frame = pd.DataFrame(VALUES, index, ["speed", "angle"]).assign(model="npe", weights=NOISE)
    frame.to_parquet(tmp_path / "draws.parquet")
    draws = read_draws(tmp_path / "draws.parquet")
    assert (draws.values == VALUES).all()
    assert (draws.weights == NOISE).all()


def test_torch_gives_tensors_and_nothing_else(tmp_path):
    tensor, path = torch.tensor(VALUES, requires_grad=True), tmp_path / "draws.pt"
    for content in (tensor, tensor.reshape(4, 10, 2), {"samples": tensor, "x": tensor, "seed": 1}):
        torch.save(content, path)
        assert (read_draws(path).values == VALUES).all()
    torch.save(torch.nn.Linear(1, 1), path)
    with pytest.raises(InputError, match="pickled objects"):
        read_draws(path)


def hdf5(path):
    with h5py.File(path, "w") as file:
        file["chain"] = VALUES


def workbook(path):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("[Content_Types].xml", "")


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.json", lambda path: path.write_text(json.dumps(VALUES.tolist())), "is JSON"),
        ("a.txt", FRAME.to_json, "is JSON"),
        ("a.csv", workbook, "Excel"),
        ("a.dat", hdf5, "HDF5"),
        ("a.p", lambda path: path.write_bytes(pickle.dumps(VALUES)), "pickle"),
        ("a.RDS", lambda path: path.write_bytes(gzip.compress(b"X\n")), "RDS"),
        ("a.csv", lambda path: path.write_bytes(gzip.compress(b"1.5")), "gzip"),
        ("a.mat", lambda path: savemat(path, {"draws": VALUES}), "MATLAB"),
        ("a.nc", lambda path: xarray.Dataset().to_netcdf(path, engine="scipy"), "classic netCDF"),
        *[(f"a.{ending}", FRAME.to_csv, f"a.{ending}") for ending in ("nc", "pt", "parquet")],
    ],
)
def test_another_format_is_named(name, write, message, tmp_path):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_draws(tmp_path / name)


def test_a_pasted_list_of_rows_is_many_draws(tmp_path):
    (tmp_path / "list.txt").write_text(str(VALUES.tolist()))
    assert (read_draws(tmp_path / "list.txt").values == VALUES).all()


def test_the_limit_holds_for_what_a_small_file_unpacks_to(tmp_path, monkeypatch):
    zeros = xarray.Variable(("chain", "draw"), np.zeros((2, 200_000)), encoding={"zlib": True})
    arviz(tmp_path / "a.nc", mu=zeros)
    pd.DataFrame({"mu": np.zeros(400_000)}).to_parquet(tmp_path / "a.parquet")
    torch.save(torch.zeros(1).expand(800_000), tmp_path / "a.pt")
    monkeypatch.setattr(draw_files, "MAX_DRAWS_BYTES", 1_000_000)
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 100_000
        with pytest.raises(InputError, match="3 MB; the limit is 1 MB"):
            read_draws(path)
