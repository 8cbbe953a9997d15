import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sbibench.arrays import stream
from sbibench.errors import InputError
from sbibench.io import draw_files
from sbibench.io.draw_files import Draws, read_draws
from sbibench.io.matching import lined_up
from sbibench.io.tables import Table
from sbibench.io.user_files import read_observation
from sbibench.plugins import load_task

TASK = load_task("gaussian_linear", dim=3)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,0.25",
        "1.5, -2, .25\n",
        "x1,x2,x3\r\n1.5,-2,0.25\r\n",
        "\ufeff1.5,-2,2.5E-1,\n",
        "1.5\n-2\n0.25\n",
        "value\n1.5\n\n−2\n0.25",
        "1,5\n-2\n0,25\n",
        "a;b;c\n1,5;-2;0,25\n",
        "sep=;\nRun 3, 2024;;\n;;\na;b;c\n1,5;-2;0,25\n;;\n",
        '"1,5","-2","0,25"',
        "1,5\t-2\t0,25",
        "1,5 -2 0,25",
        "# measured\n  1.5   -2   0.25  ",
        "[1.5, -2, 0.25]",
        "0,1,2\n1.5,-2,0.25",
        "0\n1.5\n-2\n0.25",
        "e1,e2,e3,note\n1.5,-2,0.25,first try",
        "x10,x1,x2\n0.25,1.5,-2",
        "name,value\nx2,-2\nx1,1.5\nx3,0.25",
        "Masse, kg\n1,5\n-2\n0,25",
        ",0,1,2\n0,1.5,-2,0.25",
        ",x\n0,1.5\n1,-2\n2,0.25",
        '"","x"\n"1",1.5\n"2",-2\n"3",0.25',
        ",,\n,a,b,c\n,1.5,-2,0.25",
        "Größe\n1.5\n-2\n0.25".encode("latin-1"),
    ],
)
def test_an_observation_as_people_save_it(text, saved):
    assert list(read_observation(saved(text), TASK)) == [1.5, -2, 0.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no numbers"),
        ("#DIV/0!,1.5,2", "column 1 has '#DIV/0!'"),
        ("1.5,n/a,2", "column 2 has 'n/a'"),
        ("1.5\n#N/A\n2\n3", "line 2, column 1 has '#N/A'"),
        ("x\nabout 1.5\n2\n3", "line 2, column 1 has 'about 1.5'"),
        ("id,a,b\n7,1.5,2", "holds 2 values"),
        ("1.5,2.5", "holds 2 values; the task needs 3"),
        ("1.5,nan,2", "Value 2 of the observation is nan"),
        ("1.5,,2", "line 1, column 2 has no value"),
        ("1.5\nabc\n2\n3", "line 2, column 1 has 'abc'"),
        ("1.5,2,3\n4,5,6", r"table of shape \(2, 3\)"),
        ("1.234,5;2;3", "both points and commas"),
        ("1,234\t2\t3", "decimals or thousands"),
        ("1.5,2,3".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_observation_names_its_cause(text, message, saved):
    with pytest.raises(InputError, match=message):
        read_observation(saved(text), TASK)


def test_the_length_decides_what_a_lone_comma_means(saved):
    assert list(read_observation(saved("13,5"), load_task("projectile"))) == [13.5]
    assert list(read_observation(saved("13,5"), load_task("gaussian_linear", dim=2))) == [13, 5]


def test_a_set_may_be_a_table_but_not_its_transpose(tmp_path, rng):
    task, points = load_task("bimodal_mixture"), rng.normal(size=(10, 2))
    np.save(tmp_path / "points.npy", points)
    assert (read_observation(tmp_path / "points.npy", task) == points.ravel()).all()
    np.savetxt(tmp_path / "points.txt", points.T)
    with pytest.raises(InputError, match=r"shape \(2, 10\)"):
        read_observation(tmp_path / "points.txt", task)


@given(
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["none", "names", "numbers"]),
    st.booleans(),
    st.integers(1, 4),
)
def test_draws_from_pandas_come_back(tmp_path_factory, marks, header, index, dim):
    values, path = stream(dim).normal(size=(30, dim)), tmp_path_factory.mktemp("draws") / "d.csv"
    frame = pd.DataFrame(
        values, columns=[f"p {k}" for k in range(dim)] if header == "names" else None
    )
    frame.to_csv(path, sep=marks[0], decimal=marks[1], header=header != "none", index=index)
    reference = Draws(Table(values))
    assert (lined_up(read_draws(path, reference).table, reference.table)[0] == values).all()


def test_named_columns_are_matched_and_weights_are_found(saved):
    draws = read_draws(saved("chain,B,a,Log_Weight\n0,1.5,2.5,0\n0,3.5,4.5,-inf\n"))
    assert list(draws.weights) == [1, 0]
    assert lined_up(draws.table, read_draws(saved("a,b\n0.5,0.5\n")).table)[0].tolist() == [
        [2.5, 1.5],
        [4.5, 3.5],
    ]
    with pytest.raises(InputError, match="columns do not match"):
        lined_up(draws.table, read_draws(saved("a,c\n0.5,0.5\n")).table)


def test_arrays_of_chains_and_archives(tmp_path, rng):
    chains = rng.normal(size=(4, 10, 2))
    np.savez(tmp_path / "a.npz", samples=chains, weights=np.ones((4, 10)), log_evidence=0.0)
    draws = read_draws(tmp_path / "a.npz")
    assert (draws.values == chains.reshape(40, 2)).all()
    assert draws.weights.size == 40
    np.savez(tmp_path / "b.npz", first=chains, second=chains)
    with pytest.raises(InputError, match="Name one of them 'samples'"):
        read_draws(tmp_path / "b.npz")


def test_pickles_and_damaged_or_huge_files_are_refused(tmp_path, saved, monkeypatch):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    for path in [
        tmp_path / "objects.npy",
        saved("text", "a.npz"),
        saved("", "a.npy"),
        tmp_path / "no.csv",
    ]:
        with pytest.raises(InputError, match=path.name):
            read_draws(path)
    np.savez_compressed(tmp_path / "zeros.npz", samples=np.zeros((1_000_000, 1)))
    monkeypatch.setattr(draw_files, "MAX_DRAWS_BYTES", 1_000_000)
    with pytest.raises(InputError, match="the limit is 1 MB"):
        read_draws(tmp_path / "zeros.npz")


@pytest.mark.parametrize(
    "text",
    [
        "0.5,NA\n1.5,2.5\n",
        "0.5,abc\n1.5,2.5\n",
        "NA,NA\n1.5,2.5\n",
        "0.5,1.5\n#NUM!,1.5\n1.5,2.5\n",
        "0.5,1.5\n1.5\n",
        "1.5,2.5\nTotal,2.5\n",
        "0.5,1.5\n" + ",\n" * 50 + "1.5,2.5\n",
    ],
)
def test_no_row_of_draws_is_dropped_silently(text, saved):
    with pytest.raises(InputError, match="line"):
        read_draws(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,weight\n900,0.5,1.5,1\n100,2.5,3.5,3\n",
        "# b a weight\n1.5 0.5 1\n3.5 2.5 3\n",
        "Run 3, 2024\ntheta[2],theta[1],.log_weight\n1.5,0.5,0\n3.5,2.5,1.0986122886681098\n",
        "t[1,1],t[1,2],Weights,model\n0.5,1.5,1,npe\n# a remark\n2.5,3.5,3,npe\n",
    ],
)
def test_only_parameters_are_taken_as_parameters(text, saved):
    draws = read_draws(saved(text))
    ordered = lined_up(draws.table, read_draws(saved("a,b\n0.5,0.5\n")).table)[0]
    assert ordered.tolist() == [[0.5, 1.5], [2.5, 3.5]]
    assert draws.weights / draws.weights.sum() == pytest.approx([0.25, 0.75])


def test_a_title_does_not_split_decimal_commas(saved):
    with pytest.raises(InputError, match="one number or two"):
        read_draws(saved("Masse, kg\n0,126\n0,05\n"))
