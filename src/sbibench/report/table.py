"""A table apart from its format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from sbibench.io.digests import digest

_SIGNED_NUMBER = re.compile(r"[-+][\d.,]+(e[-+]\d+)?")


@dataclass(frozen=True)
class Entry:
    text: str
    value: float | None = None  # what a page sorts by
    bold: bool = False
    italic: bool = False

    @property
    def stars(self) -> str:
        """Its emphasis, as Markdown writes it."""
        return "*" * (2 * self.bold + self.italic)


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    breaks: Sequence[int] = field(default=())  # the rows that have a rule above them
    num_labels: int = 1  # the columns that name a row

    @classmethod
    def of(cls, name: str, title: str, caption: str, frame: pd.DataFrame) -> "Table":
        """The frame's index names the rows, and its values are text already."""
        frame, num_labels = frame.reset_index().fillna(""), frame.index.nlevels
        rows = [[_entry(value) for value in row] for row in frame.itertuples(index=False)]
        return cls(
            name, title, caption, [_entry(name).text for name in frame], rows, (), num_labels
        )

    @classmethod
    def of_rows(
        cls, name: str, title: str, caption: str, rows: Iterable[dict[str, object]], num_labels: int
    ) -> "list[Table]":
        """One table, or none if there are no rows."""
        frame = pd.DataFrame(rows)
        return (
            [cls.of(name, title, caption, frame.set_index(list(frame)[:num_labels]))]
            if len(frame)
            else []
        )


def _entry(value: object) -> Entry:
    text = f"{value:,}" if isinstance(value, int) else str(value)
    leading = re.match(r"-?\d[\d,]*\.?\d*", text)
    return Entry(text, float(leading[0].replace(",", "")) if leading else None)


def as_text(text: str) -> str:
    """Users write names and notes, and spreadsheets run a cell that starts like a formula."""
    text = " ".join(text.split())
    is_risky = text.startswith(("=", "+", "-", "@")) and not _SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if is_risky else text


def file_name(name: str) -> str:
    """Safe in a path and in LaTeX. Names that differ keep differing."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", name.replace(", ", "-").replace(" ", "-"))[:100]
    return (
        safe if safe == name.replace(", ", "-").replace(" ", "-") else f"{safe}-{digest(name)[:6]}"
    )
