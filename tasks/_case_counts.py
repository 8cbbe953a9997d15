"""Reads case counts as health agencies publish them: named columns, daily or cumulative."""

import logging
import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import InputError
from sbibench.io.sheets import find_sheets

CHANNELS = {"cases": "confirm|case|infect", "recoveries": "recover", "deaths": "death|dead|fatal"}
DAILY, CUMULATIVE = "new|daily", "cum|total"
DATE_FORMATS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
] + [f"{order}/{year}" for order in ("%d/%m", "%m/%d") for year in ("%Y", "%y")]
Row = tuple[int, list[str]]  # with its line's number


def parse_case_counts(text: str, num_days: int) -> Array | None:
    """Daily counts (num_days, 3), or None if no column is named after a channel."""
    sheet = find_sheets(text)[0]
    names = [name.lower() for name in sheet.names]
    if len(names) < len(CHANNELS) or not re.search("|".join(CHANNELS.values()), " ".join(names)):
        return None
    rows = _by_date(names, [row for row in sheet.cells() if re.search(r"\d", "".join(row[1]))])
    columns = [_column(names, channel) for channel in CHANNELS]
    # The first day of a cumulative series has no daily count.
    first = int(not all(daily and rows[0][1][column] for column, daily in columns))
    counts = np.column_stack([
        _counts(rows[first:], column) if daily else np.diff(_counts(rows, column))
        for column, daily in columns
    ])  # fmt: skip
    if len(counts) != num_days:
        raise InputError(
            f"it gives {len(counts)} days, but the task has {num_days}. "
            f"Make a variant of the task with `num_days: {len(counts)}`."
        )
    for channel, values in zip(CHANNELS, counts.T, strict=True):
        if (values < 0).mean() > 0.1:
            raise InputError(f"its {channel} fall on {(values < 0).sum()} days. Is it in order?")
        if -values.min() > np.quantile(values, 0.9):  # no correction, but a gap filled with 0
            raise InputError(
                f"its {channel} fall by {-values.min():,.0f} on day {values.argmin() + 1}."
            )
        if num_negative := (values < 0).sum():  # agencies correct their totals
            message = "Took %d negative daily count(s) of %s as 0."
            logging.getLogger(__name__).warning(message, num_negative, channel)
    return counts.clip(0)


def _column(names: list[str], channel: str) -> tuple[int, bool]:
    """The channel's column, and whether it is daily."""
    own = [k for k, name in enumerate(names) if re.search(CHANNELS[channel], name)]
    if channel == "cases":  # as in "recovered cases"
        own = [k for k in own if not re.search("recover|death|dead|fatal|active", names[k])]
    own = [k for k in own if not (re.search(DAILY, names[k]) and re.search(CUMULATIVE, names[k]))]
    for kind in (DAILY, CUMULATIVE):
        if len(found := [k for k in own if re.search(kind, names[k])]) == 1:
            return found[0], kind == DAILY
    raise InputError(
        f"it must have one column of {channel} whose name says whether they are daily or "
        f"cumulative, such as new_{channel} or total_{channel}."
    )


def _counts(rows: list[Row], column: int) -> Array:
    for row in rows:
        if not re.fullmatch(r"-?\d{1,9}([.,]00?)?", field := row[1][column]):
            raise InputError(
                f"line {row[0]}, column {column + 1} has {field[:40]!r}, which is not a whole "
                "number without thousands separators."
            )
    return np.array([row[1][column].replace(",", ".") for row in rows], dtype=float)


def _by_date(names: list[str], rows: list[Row]) -> list[Row]:
    """Any reading of the dates that gives consecutive days is the right one."""
    dated = [k for k, field in enumerate(rows[0][1]) if re.match(r"\d+[-./]\w+[-./]\d", field)]
    dated += [
        k for k, name in enumerate(names) if re.search(r"(?<!up)dat(e|um)|^(day|time)$", name)
    ]
    if not dated:
        return rows
    column = dated[0]
    fields = [re.sub(r"[ T]\d+:.*", "", row[1][column]) for row in rows]  # less any time
    for row in (row for row in rows if not re.search(r"\d", row[1][column])):
        raise InputError(f"line {row[0]} has no date. If it is a total, delete it.")
    for pattern in [*DATE_FORMATS, None]:
        with suppress(ValueError):
            days = [
                datetime.strptime(f, pattern).toordinal() if pattern else int(f) for f in fields
            ]
            if (np.diff(np.sort(days)) == 1).all():
                return [rows[k] for k in np.argsort(days)]
    raise InputError(
        f"its column {names[column]!r} must hold consecutive days, each once, such as 2020-03-01."
    )
