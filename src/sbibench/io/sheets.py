"""Finds the table in a text, as people and spreadsheets save it: its separator, header and rows."""

import csv
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sbibench.errors import InputError

Line = tuple[int, str]  # with its number in the file

NUM_SAMPLED_LINES = 200
# A spreadsheet saves an empty row as bare separators, but pandas saves a row of NaN that way too.
MAX_EMPTY_ROWS = 5
NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.ASCII)
DATE = re.compile(r"\d{1,4}([-./])\w{1,3}\1\d{2,4}([ T]\d+:.*)?|\d{4}-\d\d", re.I)
_FRACTION = re.compile(r"(?<![\w.:])\d+\.\d|^\W*\d+,\d")
_SPREADSHEET_ERROR = r"#(n/a|div/0!|[a-z]+[!?])"
_MISSING = re.compile(rf"|n/?a|null|none|missing|[-?.…]|\.\.\.|{_SPREADSHEET_ERROR}", re.I)
_COMMENT = re.compile(rf"(?!{_SPREADSHEET_ERROR})#", re.I)
_ONE_OR_TWO_NUMBERS = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")
_LONE_NAN = '""'  # as pandas saves it in a table of one column
_QUOTED = re.compile(r'"[^"]*"')


@dataclass(frozen=True)
class Sheet:
    separator: str
    rows: list[Line]
    width: int
    columns: list[int]  # those that hold numbers rather than labels
    names: list[str]  # of all columns; empty without a header

    def cells(self, rows: slice = slice(None)) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and fields."""
        width = max(self.width, len(self.names))
        for number, line in self.rows[rows]:
            if len(fields := _fields(line, self.separator)) > width:
                raise InputError(f"line {number} has {len(fields)} values, not {width}.")
            yield number, fields + [""] * (width - len(fields))


def find_sheets(text: str) -> list[Sheet]:
    """One reading; or two, where lines such as `1,20` may hold one number or two."""
    lines = _content_lines(text)
    sample = [
        line
        for _, line in lines[-NUM_SAMPLED_LINES:]
        if not _COMMENT.match(line) and any(map(NUMBER.fullmatch, re.split(r'[;\t|," ]', line)))
    ]
    if not sample:
        raise InputError("it holds no numbers.")
    return [_sheet(lines, sample, separator) for separator in _separators(lines, sample)]


def _content_lines(text: str) -> list[Line]:
    text = text.replace("−", "-").replace("\xa0", " ")
    lines: list[Line] = []
    empty = []
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip(" ")
        if line.startswith("["):  # a pasted list, or a list of rows
            rows = re.split(r"\],? *\[", line) if line.startswith("[[") else [line]
            lines += [(number, row.strip("[], ")) for row in rows if row.strip("[], ")]
        elif line.strip('\t,;|" ') or line == _LONE_NAN:
            lines.append((number, line))
        elif line and lines:
            empty.append(number)
    if len(inside := [number for number in empty if number < lines[-1][0]]) > MAX_EMPTY_ROWS:
        raise InputError(
            f"it has {len(inside):,} rows without values, from line {inside[0]} on. "
            "If they are not missing data, delete them."
        )
    if len(empty) > MAX_EMPTY_ROWS:
        logging.getLogger(__name__).warning("Skipped %d rows without values.", len(empty))
    return [line for line in lines if not line[1].startswith("```")]


def _separators(lines: list[Line], sample: list[str]) -> list[str]:
    """A tab also stands for a single column."""
    middle = sample[len(sample) // 2]  # neither a title nor a footer
    unquoted = _QUOTED.sub("0", middle)
    if marks := [mark for mark in "\t;|" if mark in unquoted]:
        return marks[:1]
    words = unquoted.split()
    numbers = list(filter(NUMBER.fullmatch, words))
    if "," in unquoted:  # decimal commas, or as in `1, 2` and `May 2020,27`
        spaced = len(numbers) == len(words) > 1 and not re.search(", | ,", unquoted)
    else:
        spaced = len(numbers) > 1 or (len(words) > 1 and words[-1] in numbers)
    if spaced:
        return [" "]
    numeric = [line for line in sample if all(map(NUMBER.fullmatch, _fields(line, ",")))]
    if "," not in "".join(numeric) or not all(map(_ONE_OR_TWO_NUMBERS.fullmatch, numeric)):
        return [","]
    start = next(row for row, line in enumerate(lines) if _ONE_OR_TWO_NUMBERS.fullmatch(line[1]))
    # `year,count` names two columns, but `Mass, kg` may name one.
    above = (_QUOTED.sub("name", line) for _, line in lines[:start] if line.count(",") == 1)
    return [","] if any(re.fullmatch(r"[^,]*,\S[^,]*", line) for line in above) else ["\t", ","]


def _split(line: str, separator: str) -> list[str]:
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [field.strip() for field in fields]


def _fields(line: str, separator: str) -> list[str]:
    return _split(line.rstrip(separator), separator)


def _holds_numbers(cells: Sequence[str]) -> bool:
    return any(map(_is_numeric, cells)) or all(map(_MISSING.fullmatch, cells))


def _is_numeric(field: str) -> bool:
    """A number, or a spoilt one such as `1.5 kg`, which must not pass for a label."""
    field = unicodedata.normalize("NFKC", field)  # such as full-width digits
    return bool(NUMBER.fullmatch(field) or (_FRACTION.search(field) and not DATE.fullmatch(field)))


def _sheet(lines: list[Line], sample: list[str], separator: str) -> Sheet:
    rows = [row for line in sample if any(map(NUMBER.fullmatch, row := _split(line, separator)))]
    if not rows:
        raise InputError(f"{sample[-1][:40]!r} is not a row of numbers.")
    usual = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    cells = list(zip(*(row for row in rows if len(row) == usual), strict=True))
    filled = [column for column, fields in enumerate(cells) if any(fields)]
    width = filled[-1] + 1
    columns = [column for column in range(filled[0], width) if _holds_numbers(cells[column])]
    if len(cells[0]) == 1:  # between the numbers of a lone row, a word is a typo
        columns = list(range(columns[0], columns[-1] + 1))

    def share_of_numbers(line: str) -> float:
        fields = [] if _COMMENT.match(line) else _fields(line, separator)
        if line.count(separator) < width - 1:  # a title, or a row that is cut short
            return float(bool(fields) and all(map(NUMBER.fullmatch, fields)))
        values = [fields[column] for column in columns if column < len(fields)]
        if not any(values):
            return float(line == _LONE_NAN)
        if len(values) == 1 and _is_numeric(values[0]) and len(values[0].split()) <= 2:
            return 1
        if all(NUMBER.fullmatch(value) or _MISSING.fullmatch(value) for value in values):
            return 1
        return len(list(filter(NUMBER.fullmatch, values))) / len(values)

    # A row with a typo belongs to the data, to be refused rather than taken for a title.
    start = next((row for row, (_, line) in enumerate(lines) if share_of_numbers(line) == 1), None)
    if start is None:
        start = next((row for row, (_, line) in enumerate(lines) if share_of_numbers(line)), 0)
    while start and share_of_numbers(lines[start - 1][1]) >= 0.5:
        start -= 1
    body = [line for line in lines[start:] if not _COMMENT.match(line[1])]
    header = _header([line for _, line in lines[:start]], body[0][1], separator, width)
    return Sheet(separator, body, width, columns, header)


def _header(above_data: list[str], first_row: str, separator: str, width: int) -> list[str]:
    """The last line with a name for each column. A row of units, or a comment, comes second."""
    widths = range(width, max(width, len(_split(first_row, separator))) + 1)  # with empty columns
    has_row_names = re.match(rf'"|[a-z]|1{re.escape(separator)}', first_row, re.I)
    plain = [line for line in above_data if not _COMMENT.match(line)]
    candidates = []
    for line in [*reversed(plain), *above_data[-1:]]:
        # NumPy writes a header as a comment, and Stan leaves the comma of `theta[1,1]` unquoted.
        text = re.sub(r",(?=[\d,]*\])", ":", line.removeprefix("#").lstrip(" "))
        names = _fields(text, separator)
        if len(names) not in widths and line.startswith("#"):
            names = re.split(r"[,;\s]+", text)
        if has_row_names and len(names) == width - 1 and (text.startswith('"') or len(names) > 1):
            names = ["", *names]  # R gives its index no field
        if len(names) in widths:
            candidates.append(names)
    return min(candidates, key=_are_units, default=[])


def _are_units(names: list[str]) -> bool:
    return len(set(names)) < len(names) or any(re.match(r"[(\[%°]|\w+/\w", name) for name in names)
