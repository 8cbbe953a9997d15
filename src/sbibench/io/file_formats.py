"""Opens a user's file through the library of its format, or names the format that it cannot."""

import csv
import json
import pickle
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import InputError
from sbibench.io.tables import Table

if TYPE_CHECKING:
    import pandas as pd
    import xarray

ARRAYS, PARQUET, NETCDF = (".npy", ".npz", ".pt", ".pth"), (".parquet", ".pq"), (".nc", ".nc4")
_USABLE = "CSV (UTF-8), .npy, .npz, .parquet, ArviZ's .nc or torch's .pt"
# Each format's endings, and how its files begin, since a file may be misnamed.
_OTHER_FORMATS = {
    "JSON": (".json .jsonl .ndjson", rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"'),
    "an Excel workbook": (".xls .xlsx .xlsm .xlsb", rb"\xd0\xcf\x11\xe0|PK.*(\[Content_T|xl/)"),
    "an OpenDocument sheet": (".ods", rb"PK.*opendocument"),
    "HDF5": (".h5 .hdf5 .hdf .jld2", rb"\x89HDF"),
    "a pickle": (".pkl .pickle .joblib", rb"\x80[\x02-\x05]"),
    "R's RDS or RData": (".rds .rda .rdata", rb"RD[XA]\d|X\n\0"),
    "a MATLAB file": (".mat", rb"MATLAB \d\.\d MAT"),
    "Feather (Arrow)": (".feather .arrow", rb"ARROW1"),
    "FITS": (".fits", rb"SIMPLE  ="),
    "an SQLite database": (".db .sqlite", rb"SQLite format"),
    "XML or HTML": (".xml .html", rb"\s*<(\?xml|!DOCTYPE|html)"),
    "YAML": (".yaml .yml", rb"%YAML"),
    "PDF": (".pdf", rb"%PDF"),
    "compressed with gzip": (".gz .tgz", rb"\x1f\x8b"),
    "compressed with bzip2": (".bz2", rb"BZh\d"),
    "compressed with xz": (".xz", rb"\xfd7zXZ"),
    "compressed with Zstandard": (".zst", rb"\x28\xb5\x2f\xfd"),
    "a zip archive": (".zip", rb"PK\x03\x04"),
    "classic netCDF, without groups": ("", rb"CDF[\x01\x02\x05]"),
    "NumPy's format, under another ending than .npy": ("", rb"\x93NUMPY"),
    "Parquet, under another ending than .parquet": ("", rb"PAR1\x15"),
    "not UTF-8 text": ("", rb".*\0"),
}


@dataclass(frozen=True)
class Archive:
    arrays: dict[str, Array]  # by their names in lower case
    facts: dict[str, Any] = field(default_factory=dict)  # of a file that sbibench wrote

    def name_of_main(self, names: tuple[str, ...], aside: re.Pattern[str] | None = None) -> str:
        """The first of `names` that it has, or else its only array."""
        others = [name for name in self.arrays if not (aside and aside.fullmatch(name))]
        candidates = [name for name in names if name in self.arrays][:1] or others
        if len(candidates) != 1:
            raise InputError(
                f"it holds the arrays {', '.join(self.arrays)}. Name one of them {names[0]!r}."
            )
        return candidates[0]

    def numbers(self, name: str) -> Array:
        return _real(self.arrays[name])


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name into any error about it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot use {path}: {error}") from error


def read_text(path: Path, max_bytes: int) -> str:
    _refuse_other_format(path)
    _check_size(path.stat().st_size, max_bytes)
    return path.read_text("utf-8-sig", errors="replace")


def read_arrays(path: Path, max_bytes: int) -> Archive:
    """Nothing is unpickled but torch's tensors."""
    _check_size(path.stat().st_size, max_bytes)
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return Archive({"array": np.lib.format.read_array(file)})
    if path.suffix.lower() == ".npz" or zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            _check_size(sum(member.file_size for member in zipped.infolist()), max_bytes)
    if path.suffix.lower() != ".npz":
        return Archive(_tensors(path, max_bytes))
    with np.load(path) as archive:
        arrays = {name.lower(): np.asarray(archive[name]) for name in archive.files}
    if {"format", "facts"} <= arrays.keys():
        return Archive(arrays, json.loads(str(arrays["facts"])))
    return Archive(arrays)


def _tensors(path: Path, max_bytes: int) -> dict[str, Array]:
    import torch

    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, LookupError, EOFError) as error:
        raise InputError(
            "it is damaged, or holds pickled objects besides tensors. Save only the tensor."
        ) from error
    named = content if isinstance(content, dict) else {"array": content}
    tensors = {str(name).lower(): value for name, value in named.items() if torch.is_tensor(value)}
    if not tensors:
        raise InputError(f"it holds a {type(content).__name__}, not a tensor or a dict of them.")
    _check_size(sum(value.numel() * value.element_size() for value in tensors.values()), max_bytes)
    return {
        name: (value.double() if value.is_floating_point() else value).to_dense().numpy(force=True)
        for name, value in tensors.items()
    }


def read_parquet(path: Path, max_bytes: int) -> "pd.DataFrame":
    import pyarrow.parquet

    _check_size(path.stat().st_size, max_bytes)
    with pyarrow.parquet.ParquetFile(path) as file:
        groups = [file.metadata.row_group(k) for k in range(file.num_row_groups)]
        chunks = [group.column(k) for group in groups for k in range(group.num_columns)]
        sizes = (max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
        _check_size(sum(sizes), max_bytes)
        for column in file.schema_arrow:
            if pyarrow.types.is_nested(column.type):
                raise InputError(f"its column {column.name!r} holds lists, not single numbers.")
        return file.read().to_pandas()


def numeric_columns(frame: "pd.DataFrame") -> Table:
    """Leaves out the index, and columns of text or times."""
    import pandas as pd

    timeless = frame.select_dtypes(exclude=["datetime", "datetimetz", "timedelta"])
    numbers = timeless.apply(pd.to_numeric, errors="coerce")
    numbers = numbers.loc[:, numbers.notna().any() | timeless.isna().all()]
    return Table(numbers.to_numpy(float, na_value=np.nan), tuple(map(str, numbers.columns)))


def read_netcdf(path: Path, max_bytes: int, group: str) -> "xarray.Dataset":
    """One of ArviZ's groups. A file without groups is taken as that one, saved alone."""
    import h5py
    import xarray

    _check_size(path.stat().st_size, max_bytes)
    if not h5py.is_hdf5(path):
        _refuse_other_format(path)
    options: dict[str, Any] = {"engine": "h5netcdf", "phony_dims": "sort", "decode_times": False}
    with xarray.open_datatree(path, **options) as tree:
        if tree.children and group not in tree.children:
            raise InputError(f"it has no group `{group}`, only {', '.join(tree.children)}.")
        dataset = tree.children.get(group, tree).to_dataset()
        _check_size(dataset.nbytes, max_bytes)
        return dataset.load()


def posterior_columns(dataset: "xarray.Dataset") -> Table:
    """A column for each entry of each variable, named as ArviZ does: `mu`, `theta[0]`, …"""
    over_draws = [dim for dim in ("chain", "draw", "sample") if dim in dataset.dims]
    blocks, names = [], []
    for name, variable in dataset.data_vars.items():
        if not over_draws or not set(over_draws) <= set(variable.dims):
            raise InputError(f"its variable {name!r} lacks the dimensions `chain` and `draw`.")
        variable = variable.transpose(*over_draws, ...)
        labels = [variable[dim].to_numpy() for dim in variable.dims[len(over_draws) :]]
        for entry in np.ndindex(*map(len, labels)):
            inside = ",".join(str(axis[k]) for axis, k in zip(labels, entry, strict=True))
            names.append(f"{name}[{inside}]" if entry else str(name))
        num_draws = np.prod(variable.shape[: len(over_draws)])
        blocks.append(_real(variable.to_numpy()).reshape(num_draws, -1))
    if not blocks:
        raise InputError("its posterior has no variables.")
    return Table(np.hstack(blocks), tuple(names))


def _refuse_other_format(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(1024)
    formats = _OTHER_FORMATS.items()
    found = [name for name, (endings, _) in formats if path.suffix.lower() in endings.split()]
    found += [name for name, (_, signature) in formats if re.match(signature, start, re.DOTALL)]
    if found:
        raise InputError(f"it is {found[0]}. Save it as {_USABLE}.")


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(f"it holds {size / 1e6:,.0f} MB; the limit is {max_bytes / 1e6:.0f} MB.")


def _real(values: Array) -> Array:
    if values.dtype.kind not in "fiub":
        raise InputError(f"it holds {values.dtype} values, not real numbers.")
    return values
