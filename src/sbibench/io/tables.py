"""A table of numbers, and its reading from text."""

import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import InputError
from sbibench.io.sheets import NUM_SAMPLED_LINES, NUMBER, Sheet, find_sheets

if TYPE_CHECKING:
    import pyarrow

MAX_COLUMNS = 100_000
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SUMMARY = re.compile(r"(grand )?total:?|sum|average", re.I)
_ADVICE = "Write decimal points, and no thousands separators."


@dataclass(frozen=True)
class Table:
    values: Array  # (rows, columns), if it has names
    names: tuple[str, ...] = ()  # of the columns
    labels: tuple[str, ...] = ()  # of the rows, if there is a column of text
    left_out: tuple[str, ...] = ()  # the names of what was not taken as data, for messages

    def name(self, column: int) -> str:
        return _name(self.names, column)

    def take(self, columns: list[int]) -> "Table":
        others = sorted(set(range(self.values.shape[1])) - set(columns))
        return Table(
            self.values[:, columns],
            self.names and tuple(self.names[column] for column in columns),
            self.labels,
            (*self.left_out, *map(self.name, others)),
        )

    def without(self, columns: Collection[int]) -> "Table":
        if not columns:
            return self
        return self.take([k for k in range(self.values.shape[1]) if k not in columns])


class _UnclearHeader(InputError):
    pass


def _name(names: Sequence[str], column: int) -> str:
    return names[column] if names and names[column] else f"column {column + 1}"


Fits = Callable[[Table], bool]


def parse_table(text: str, fits: Fits = lambda table: True) -> Table:
    """Takes any common separator, decimal commas, titles, a header, labels and blank lines.

    Where the text has two readings, as `1,20` has, `fits` must rule out one of them.
    """
    sheets = find_sheets(text)
    readings, errors = [], []
    for sheet in sheets:
        try:
            readings.append(_without_column_numbers(sheet, fits))
        except _UnclearHeader:  # which does not rule this reading out
            raise
        except InputError as error:
            errors.append(error)
    if not (fitting := [table for table in readings if fits(table)]):
        if errors:
            raise errors[0]
        return readings[0]
    if len(fitting) == 1 or (fitting[0].names and not fitting[1].names):
        return fitting[0]
    number, line = next(row for row in sheets[0].rows if "," in row[1])
    raise InputError(f"{line!r} in line {number} may be one number or two. {_ADVICE}")


def _without_column_numbers(sheet: Sheet, fits: Fits) -> Table:
    """pandas and spreadsheets number an array's columns, and leave its index without a name."""
    number, fields = next(sheet.cells())
    first = [fields[column] for column in sheet.columns]
    numbers = first[1:] if first[0] == "" else first
    counting = [[str(origin + k) for k in range(len(numbers))] for origin in (0, 1)]
    if sheet.names or len(sheet.rows) == 1 or numbers not in counting:
        return _table(sheet)
    rest = _table(replace(sheet, rows=sheet.rows[1:], names=fields))
    if numbers != first:
        return rest
    whole = replace(rest, values=np.vstack([np.array(first, float), rest.values]), names=())
    if not (fits(rest) and fits(whole)):
        return rest if fits(rest) else whole
    if first == ["1"]:  # far more often a value
        return whole
    if (rest.values % 1).any():
        return rest
    raise _UnclearHeader(
        f"line {number} ({sheet.rows[0][1][:40]!r}) may hold values, or number the columns. "
        "Give the columns names in words."
    )


def _table(sheet: Sheet) -> Table:
    text_columns = sorted(set(range(sheet.width)) - set(sheet.columns))
    last_line, last = next(sheet.cells(slice(-1, None)))
    if any(_SUMMARY.fullmatch(last[column]) for column in text_columns):
        raise InputError(f"line {last_line} sums up the others. Delete it.")
    text_columns = [column for column in text_columns if last[column]]  # not the empty ones
    cells = _cells(sheet)
    return Table(
        np.column_stack([cells.column(column).to_numpy() for column in sheet.columns]),
        tuple(sheet.names[column] for column in sheet.columns if sheet.names),
        tuple(map(str.strip, cells.column(text_columns[0]).to_pylist())) if text_columns else (),
        tuple(_name(sheet.names, column) for column in text_columns),
    )


def _cells(sheet: Sheet) -> "pyarrow.Table":
    import pyarrow.csv  # here, since every plan imports this module

    if sheet.width > MAX_COLUMNS:
        raise InputError(f"it has {sheet.width:,} columns; the limit is {MAX_COLUMNS:,}.")
    decimal_mark = _decimal_mark(sheet)
    types = dict.fromkeys(map(str, range(sheet.width)), pyarrow.string())
    types |= dict.fromkeys(map(str, sheet.columns), pyarrow.float64())
    try:
        return pyarrow.csv.read_csv(
            _as_strict_csv(sheet),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=sheet.separator),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[], decimal_point=decimal_mark
            ),
        )
    except pyarrow.ArrowInvalid as error:
        raise InputError(_first_fault(sheet, decimal_mark) or str(error)) from error


def _as_strict_csv(sheet: Sheet) -> io.BytesIO:
    """Arrow wants rows of equal length, no runs of separators, and no space before a quote."""
    file, separator = io.BytesIO(), sheet.separator
    for _, line in sheet.rows:
        row = " ".join(line.split()) if separator == " " else line.rstrip(separator)
        row = row.replace(f'{separator} "', f'{separator}"')
        padding = separator * (sheet.width - 1 - row.count(separator))
        file.write(f"{row}{padding}\n".encode())
    file.seek(0)
    return file


def _decimal_mark(sheet: Sheet) -> str:
    rows = (fields for _, fields in sheet.cells(slice(-NUM_SAMPLED_LINES, None)))
    sample = [row[column] for row in rows for column in sheet.columns]
    # Programs that separate by semicolons write decimal commas, and group thousands by points.
    grouping = "." if sheet.separator == ";" else ","
    marked = [field for field in sample if grouping in field]
    if marked and all(map(_THOUSANDS.fullmatch, marked)):
        raise InputError(
            f"the {grouping!r} in {marked[0]!r} may mark decimals or thousands. Separate the "
            "columns by commas, with decimal points and no thousands separators."
        )
    return "," if any("," in field for field in sample) else "."


def _first_fault(sheet: Sheet, decimal_mark: str) -> str | None:
    for number, fields in sheet.cells():
        for column in sheet.columns:
            place, field = f"line {number}, column {column + 1}", fields[column][:40]
            if not field:
                return f"{place} has no value."
            has_other_mark = set(re.findall("[.,]", field)) - {decimal_mark}
            if has_other_mark and re.fullmatch(r"[-+\d.,eE]*\d", field):
                return f"its numbers have both points and commas, as in {place}. {_ADVICE}"
            if not NUMBER.fullmatch(fields[column]):
                return f"{place} has {field!r}, which is not a number."
        if any(fields[sheet.width :]):
            return f"line {number} has more than the {sheet.width} values of the others."
    return None
