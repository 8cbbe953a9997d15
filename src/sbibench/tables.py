"""Reads a table of numbers from text, as people and spreadsheets save it."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import InputError

Line = tuple[int, str]  # with its number in the file

INDEX_NAMES = {"", "index", "unnamed: 0", "id", "row"}
NUM_SNIFFED_LINES = 200
# A spreadsheet saves an empty row as bare separators, but pandas saves a row of NaN that way too.
MAX_EMPTY_ROWS = 5
_NUMBER = re.compile(r"[-+]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.ASCII)
_SPREADSHEET_ERROR = r"#(n/a|div/0!|[a-z]+[!?])"
_MISSING = re.compile(rf"|n/?a|null|none|missing|[-?.]|{_SPREADSHEET_ERROR}", re.I)
_COMMENT = re.compile(rf"(?!{_SPREADSHEET_ERROR})#", re.I)
_ONE_OR_TWO_NUMBERS = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_ADVICE = "Write decimal points, and no thousands separators."


@dataclass(frozen=True)
class Table:
    values: Array  # (rows, columns)
    names: tuple[str, ...] = ()  # of the columns, in lower case
    labels: tuple[str, ...] = ()  # of the rows, if a column of text precedes the numbers
    skipped: str = ""  # what was not taken as data, for messages


Fits = Callable[[Table], bool]


def parse_table(text: str, fits: Fits = lambda table: True) -> Table:
    """Takes any common separator, decimal commas, titles, a header, labels and blank lines.

    Where the text has two readings, as `1,20` has, `fits` must rule out one of them.
    """
    if "\0" in text:
        raise InputError("it is not UTF-8 text. Save it as CSV (UTF-8) or as .npy.")
    lines = _content_lines(text.replace("−", "-").replace("\xa0", " "))
    tail = (line for _, line in lines[-NUM_SNIFFED_LINES:] if not _COMMENT.match(line))
    sample = [line for line in tail if any(map(_NUMBER.fullmatch, re.split(r'[;\t|," ]', line)))]
    if not sample:
        raise InputError("it holds no numbers.")
    middle = sample[len(sample) // 2]  # neither a title nor a footer
    if separator := next((mark for mark in ";\t|" if mark in middle), None):
        return _parse(lines, separator, fits)
    if re.search(r'[\d.nf"] +[-+.ni"]?\d', middle) and all(
        map(_NUMBER.fullmatch, _fields(middle, " ")[1:])
    ):
        return _parse(lines, " ", fits)
    numeric = [line for line in sample if all(map(_NUMBER.fullmatch, _fields(line, ",")))]
    with_comma = [line for line in numeric if "," in line]
    if not with_comma or not all(map(_ONE_OR_TWO_NUMBERS.fullmatch, numeric)):
        return _parse(lines, ",", fits)

    readings, errors = [], []
    for separator in ("\t", ","):  # one column with decimal commas, or two of whole numbers
        try:
            readings.append(_parse(lines, separator, fits))
        except InputError as error:
            errors.append(error)
    readings = [table for table in readings if fits(table)] or ([] if errors else readings[:1])
    if len(readings) == 1 or (readings and readings[0].names and not readings[1].names):
        return readings[0]
    if not readings:
        raise errors[0]
    raise InputError(f"{with_comma[0]!r} may be one number or two. {_ADVICE}")


def _content_lines(text: str) -> list[Line]:
    lines: list[Line] = []
    empty = []
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip(" ")
        line = line.strip("[], ") if line.startswith("[") else line  # a pasted list
        if line.strip('\t,;|" '):
            lines += [] if line.startswith("```") else [(number, line)]
        elif line and lines:
            empty.append(number)
    inside = [number for number in empty if number < lines[-1][0]]
    if len(inside) > MAX_EMPTY_ROWS:
        raise InputError(
            f"it has {len(inside):,} rows without values, from line {inside[0]} on. "
            "If they are not missing data, delete them."
        )
    if len(empty) > MAX_EMPTY_ROWS:
        logging.getLogger(__name__).warning("Skipped %d rows without values.", len(empty))
    return lines


def _fields(line: str, separator: str) -> list[str]:
    fields = next(csv.reader([line.rstrip(separator)], delimiter=separator, skipinitialspace=True))
    return [field.strip() for field in fields]


def _is_value(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field) or _MISSING.fullmatch(field))


def _parse(lines: list[Line], separator: str, fits: Fits) -> Table:
    width, columns = _layout(lines, separator)

    def is_data(line: str) -> bool:
        fields = [] if _COMMENT.match(line) else _fields(line, separator)
        if len(fields) != width:
            return bool(fields) and all(map(_NUMBER.fullmatch, fields))  # ragged: refused below
        values = [fields[column] for column in columns]
        return all(map(_is_value, values)) and any(values)

    start = next((row for row, (_, line) in enumerate(lines) if is_data(line)), 0)
    body = [line for line in lines[start:] if not _COMMENT.match(line[1])]
    header = _header(lines[start - 1], separator, width, columns) if start else []
    skipped = [f"line {number} ({line[:40]!r})" for number, line in lines[:start][-1:]]
    skipped += [f"column {column + 1}" for column in range(width) if column not in columns][:1]
    read = partial(_table, separator=separator, width=width, columns=columns)

    # pandas and spreadsheets number an array's columns, and leave its index without a name.
    first = _fields(body[0][1], separator)[columns[0] :]
    numbers = first[1:] if first[:1] == [""] else first
    numbered = numbers in ([str(origin + k) for k in range(len(numbers))] for origin in (0, 1))
    if numbered and not header and len(body) > 1:
        rest = replace(read(body[1:], first), names=(), skipped=f"line {body[0][0]}")
        if numbers != first or (
            fits(rest) and ((rest.values % 1).any() or not fits(read(body, [])))
        ):
            return rest
    return replace(read(body, header), skipped=" and ".join(skipped))


def _layout(lines: list[Line], separator: str) -> tuple[int, list[int]]:
    """The usual number of fields, and which of them hold values rather than labels."""
    tail = (line for _, line in lines[-NUM_SNIFFED_LINES:] if not _COMMENT.match(line))
    rows = [row for line in tail if any(map(_NUMBER.fullmatch, row := _fields(line, separator)))]
    if not rows:
        raise InputError(f"line {lines[-1][0]} ({lines[-1][1][:40]!r}) is not a row of numbers.")
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    cells = list(zip(*(row for row in rows if len(row) == width), strict=True))
    unused = next(column for column in range(width) if any(cells[column]))  # a table may start in B
    return width, [column for column in range(unused, width) if any(map(_is_value, cells[column]))]


def _header(line: Line, separator: str, width: int, columns: list[int]) -> list[str]:
    """The names of the value columns, if this line above the data has the right number of them."""
    # NumPy writes a header as a comment, and Stan leaves the comma of `theta[1,1]` unquoted.
    text = re.sub(r",(?=[\d,]*\])", ":", line[1].lstrip("# "))
    names = _fields(text, separator)
    if len(names) != width and line[1].startswith("#"):
        names = re.split(r"[,;\s]+", text)
    if len(names) == width - 1 and text.startswith('"'):  # R gives its index no field
        names = ["", *names]
    if len(names) != width:
        return []
    names = [names[column] for column in columns]
    if 2 * sum(bool(_NUMBER.fullmatch(name)) for name in names) >= len(names) and line[1][0] != "#":
        _explain([line], separator, width, columns)  # a row of data with a typo
    return [name.lower() for name in names]


def _table(
    body: list[Line], names: list[str], separator: str, width: int, columns: list[int]
) -> Table:
    values = _numbers(body, separator, width, columns)
    labels: tuple[str, ...] = ()
    if columns[0] > 0 and len(columns) == 1:
        labels = tuple(_fields(line, separator)[columns[0] - 1].lower() for _, line in body)
    first = values[:, 0]
    whole = len(columns) > 1 and np.isfinite(first).all() and not (first % 1).any()
    rising = len(first) > 3 and (np.diff(first) > 0).all()
    if whole and (rising or (names and names[0] in INDEX_NAMES)):
        values, names = values[:, 1:], names[1:]
    return Table(values, tuple(names), labels)


def _numbers(body: list[Line], separator: str, width: int, columns: list[int]) -> Array:
    rows, mark = [line.rstrip(separator) for _, line in body], separator
    if separator == " " or any('"' in line for line in rows):
        rows, mark = ["\x1f".join(_fields(line, separator)) for line in rows], "\x1f"
    if any(line.count(mark) != width - 1 for line in rows):
        _explain(body, separator, width, columns)
    if len(columns) < width:
        split = (line.split(mark) for line in rows)
        rows = [mark.join([fields[column] for column in columns]) for fields in split]
    if mark != "," and any("," in line for line in rows):
        # Only programs that write decimal commas separate by semicolons.
        _check_decimal_commas(rows, mark, may_group=separator != ";")
        rows = [line.replace(",", ".") for line in rows]
    try:
        values = np.loadtxt(rows, delimiter=mark, comments=None, ndmin=2) if all(rows) else None
    except ValueError:
        values = None
    if values is None:
        _explain(body, separator, width, columns)
        raise InputError(f"some of its numbers have several points or commas. {_ADVICE}")
    return values


def _check_decimal_commas(rows: list[str], mark: str, may_group: bool) -> None:
    with_comma = (field.strip() for line in rows for field in line.split(mark) if "," in field)
    first = next(with_comma)
    if any("." in line for line in rows):
        raise InputError(f"its numbers have both points and commas, as in {first!r}. {_ADVICE}")
    if may_group and _THOUSANDS.fullmatch(first) and all(map(_THOUSANDS.fullmatch, with_comma)):
        raise InputError(f"the comma in {first!r} may mark decimals or thousands. {_ADVICE}")


def _explain(body: list[Line], separator: str, width: int, columns: list[int]) -> None:
    """Raises an error about the first line that is not a full row of numbers."""
    for number, line in body:
        if len(fields := _fields(line, separator)) != width:
            raise InputError(f"line {number} has {len(fields)} values, but others have {width}.")
        for column in columns:
            if not _NUMBER.fullmatch(field := fields[column]):
                found = f"{field[:40]!r}, which is not a number" if field else "no value"
                raise InputError(f"line {number}, column {column + 1} has {found}.")
