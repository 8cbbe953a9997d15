"""Reads a table of numbers from text, as people and spreadsheets save it."""

import csv
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import InputError

Line = tuple[int, str]  # with its number in the file

INDEX_NAMES = {"", "index", "unnamed: 0", "id", "row"}
NUM_SNIFFED_LINES = 200
_NUMERIC_LINE = re.compile(r'(?:[-+\d\s.,;|"eE]|nan|inf|infinity)*', re.IGNORECASE)
_ONE_OR_TWO_NUMBERS = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_PLAIN = {"−": "-", "\xa0": " ", "[": "", "]": ""}


@dataclass(frozen=True)
class Table:
    values: Array  # (rows, columns)
    names: tuple[str, ...] = ()  # in lower case; empty without a header


def parse_table(text: str, fits: Callable[[Table], bool]) -> Table:
    """Takes any common separator, decimal commas, titles, a header, an index and blank lines.

    Where `1,20` may be one number or two, the header or `fits` must rule out one reading.
    """
    if "\0" in text:
        raise InputError("it is not UTF-8 text. Save it as CSV (UTF-8) or as .npy.")
    for fancy, plain in _PLAIN.items():
        text = text.replace(fancy, plain)
    lines = [
        (number, line.strip(" "))
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(' \t,;|"') and not line.lstrip().startswith("#")
    ]
    sample = [line.strip() for _, line in lines[-NUM_SNIFFED_LINES:] if _is_numeric(line)]
    if not sample:
        raise InputError("it has no line that holds only numbers.")
    joined = "\n".join(sample)
    if separator := next((mark for mark in ";\t|" if mark in joined), None):
        return _parse(lines, separator)
    if re.search(r'[\d.nf"] +[-+\d.ni"]', joined):
        return _parse(lines, " ")
    if "," not in joined or not all(map(_ONE_OR_TWO_NUMBERS.fullmatch, sample)):
        return _parse(lines, ",")

    readings = []
    for separator in (",", "\t"):
        with suppress(InputError):
            readings.append(_parse(lines, separator))
    readings = [table for table in readings if fits(table)] or readings[:1]
    if len(readings) == 2 and readings[0].names:
        return readings[0]
    if len(readings) == 1:
        return readings[0]
    example = next(line for line in sample if "," in line)
    raise InputError(f"{example!r} may be one number or two. Write decimal points.")


def _is_numeric(line: str) -> bool:
    return bool(_NUMERIC_LINE.fullmatch(line) and re.search(r"\d|nan|inf", line, re.IGNORECASE))


def _fields(line: str, separator: str) -> list[str]:
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [field.strip() for field in fields]


def _is_number(field: str) -> bool:
    with suppress(ValueError):
        float(field.replace(",", "."))
        return "_" not in field
    return False


def _parse(lines: list[Line], separator: str) -> Table:
    start = next(row for row, (_, line) in enumerate(lines) if _is_numeric(line))
    header = _fields(lines[start - 1][1].rstrip(separator), separator) if start else []
    body = [(number, line.rstrip(f"{separator} ")) for number, line in lines[start:]]
    if body[0][1].startswith(separator) and not all(line.startswith(separator) for _, line in body):
        # pandas names an array's columns 0, 1, …, and its index not at all.
        if _fields(body[0][1], separator)[1:] == [
            str(k) for k in range(body[0][1].count(separator))
        ]:
            header, body = [""] * (body[0][1].count(separator) + 1), body[1:]
    elif body[0][1].startswith(separator):  # the table starts in a later column
        body = [(number, line.lstrip(separator)) for number, line in body]
        header = [name for name in header if name]
    values = _numbers(body, separator)

    width = values.shape[1]
    if len(header) == width and 2 * sum(map(_is_number, header)) >= width:
        _explain([lines[start - 1]], separator)  # a row of data with a typo, not a header
    numbered = body[0][1].replace('"', "").split(separator) == [str(k) for k in range(width)]
    if numbered and not header and len(values) > 1 and (width > 1 or (values % 1).any()):
        values = values[1:] if (values % 1).any() or len(values) == 2 else values
    if len(header) == width - 1 > 0:  # R leaves out the name of the index
        header = ["", *header]
    names = tuple(name.lower() for name in header) if len(header) == width else ()
    counts_rows = values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all()
    if width > 1 and counts_rows and (len(values) > 3 or (names and names[0] in INDEX_NAMES)):
        values, names = values[:, 1:], names[1:]
    return Table(values, names if any(names) else ())


def _numbers(body: list[Line], separator: str) -> Array:
    rows = [line for _, line in body]
    if separator == " " or any('"' in line for line in rows):
        rows, separator = [";".join(_fields(line, separator)) for line in rows], ";"
    if separator != "," and any("," in line for line in rows):
        _check_decimal_commas(body, rows, separator)
        rows = [line.replace(",", ".") for line in rows]
    try:
        return np.loadtxt(rows, delimiter=separator, comments=None, ndmin=2)
    except ValueError as error:
        _explain([(number, line) for (number, _), line in zip(body, rows, strict=True)], separator)
        raise InputError(f"its numbers cannot be read: {error}") from error


def _check_decimal_commas(body: list[Line], rows: list[str], separator: str) -> None:
    with_comma = (field.strip() for line in rows for field in line.split(separator) if "," in field)
    first = next(with_comma)
    if any("." in line for line in rows):
        raise InputError(
            f"it has both points and commas in its numbers, as in {first!r}. "
            "Write decimal points, and no thousands separators."
        )
    # Only programs that write decimal commas separate by semicolons.
    by_semicolons = any(";" in line for _, line in body)
    if (
        not by_semicolons
        and _THOUSANDS.fullmatch(first)
        and all(map(_THOUSANDS.fullmatch, with_comma))
    ):
        raise InputError(
            f"the comma in {first!r} may mark decimals or thousands. "
            "Write decimal points, and no thousands separators."
        )


def _explain(body: list[Line], separator: str) -> None:
    """Raises an error about the first line that is not a full row of numbers."""
    width = len(_fields(body[0][1], separator))
    for number, line in body:
        fields = _fields(line, separator)
        for column, field in enumerate(fields, 1):
            if not _is_number(field):
                found = f"{field[:40]!r}, which is not a number" if field else "no value"
                raise InputError(f"line {number}, column {column} has {found}.")
        if len(fields) != width:
            raise InputError(
                f"line {number} has {len(fields)} values, but line {body[0][0]} has {width}."
            )
