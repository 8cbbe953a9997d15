"""Tables as Markdown, CSV, LaTeX and HTML. In each, users' text stays text."""

import base64
import csv as csv_module
import io
import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import jinja2
import pandas as pd
from pylatexenc import latexencode
from tabulate import tabulate

from sbibench.report.table import Entry, Table, as_text, file_name

# Per LaTeX table, so that it fits a page at a size that can be read.
MAX_COLUMNS, MAX_ROWS = 7, 40
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")
_SYMBOLS = {"✗": r"\ensuremath{\times}", "ℓ": r"\ensuremath{\ell}", "−": r"\ensuremath{-}"}
_SYMBOLS |= {mark: rf"\ensuremath{{_{digit}}}" for digit, mark in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_LATEX = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[
        latexencode.UnicodeToLatexConversionRule(
            latexencode.RULE_DICT, {ord(mark): code for mark, code in _SYMBOLS.items()}
        ),
        "defaults",
    ],
    unknown_char_policy="unihex",
    unknown_char_warning=False,
)
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("sbibench"), autoescape=True)


def markdown_text(text: str) -> str:
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", " ".join(text.split()))


def markdown(title: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    def marked(entry: Entry) -> str:
        return entry.stars + markdown_text(entry.text) + entry.stars

    sections = [f"# {markdown_text(title)}"]
    for table in tables:
        rows, header = (
            [list(map(marked, row)) for row in table.rows],
            list(map(markdown_text, table.header)),
        )
        alignment = ["left" if k < table.num_labels else "right" for k in range(len(header))]
        body = tabulate(rows, header, "pipe", disable_numparse=True, colalign=alignment)
        sections += [f"## {markdown_text(table.title)}", markdown_text(table.caption), body]
    sections += ["\n".join(f"- {markdown_text(note)}" for note in notes)] if notes else []
    return "\n\n".join(sections) + "\n"


def csv(table: Table) -> str:
    rows = [table.header, *([entry.text for entry in row] for row in table.rows)]
    csv_module.writer(text := io.StringIO(), lineterminator="\n").writerows(
        map(as_text, row) for row in rows
    )
    return text.getvalue()


def tidy_csv(frame: pd.DataFrame) -> str:
    texts = {
        name: column.map({value: as_text(value) for value in column.dropna().unique()})
        for name, column in frame.select_dtypes(["object", "string"]).items()
    }
    return frame.assign(**texts).to_csv(index=False)


@cache
def latex_text(text: str) -> str:
    return _LATEX.unicode_to_latex(" ".join(text.split()))


def latex(table: Table) -> str:
    """It needs booktabs and graphicx. A wide or long table is split into several."""
    labels = list(range(table.num_labels))
    parts: list[str] = []
    values = range(table.num_labels, len(table.header))
    per_part = math.ceil(len(values) / math.ceil(len(values) / MAX_COLUMNS))
    for first_column in range(0, len(values), per_part):
        for first_row in range(0, len(table.rows), MAX_ROWS):
            columns = [*labels, *values[first_column : first_column + per_part]]
            caption = f"{table.title}, continued." if parts else f"{table.title}. {table.caption}"
            parts.append(_tabular(table, columns, range(first_row, first_row + MAX_ROWS), caption))
    return "\n".join(parts)


def _tabular(table: Table, columns: list[int], rows: range, caption: str) -> str:
    def line(entries: Sequence[Entry]) -> str:
        # In braces, so that a leading [ or * is no argument of the line break before it.
        fonts = (
            r"\bfseries " * entries[k].bold + r"\itshape " * entries[k].italic for k in columns
        )
        texts = (latex_text(entries[k].text) for k in columns)
        return (
            " & ".join(f"{{{font}{text}}}" for font, text in zip(fonts, texts, strict=True))
            + r" \\"
        )

    body = [
        "\\midrule\n" * (k in table.breaks and k != rows.start) + line(row)
        for k, row in enumerate(table.rows)
        if k in rows
    ]
    return "\n".join([
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{latex_text(caption)}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('l' if k < table.num_labels else 'r' for k in columns)}}}",
        r"\toprule", line([Entry(name) for name in table.header]), r"\midrule", *body,
        r"\bottomrule",
        r"\end{tabular}}",
        "\\end{table}\n",
    ])  # fmt: skip


def latex_document(paragraph: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    # LaTeX holds only so many tables in waiting.
    inputs = [
        rf"\input{{tex/{file_name(table.name)}}}" + r"\clearpage" * (number % 6 == 0)
        for number, table in enumerate(tables, 1)
    ]
    return "\n".join([
        r"\documentclass{article}",
        r"\usepackage[a4paper,margin=2cm]{geometry}",
        r"\usepackage[T1]{fontenc}",
        r"\usepackage{amssymb,booktabs,graphicx}",
        r"\begin{document}",
        r"\sloppy\section*{Protocol}", latex_text(paragraph),
        r"\begin{itemize}", *(rf"\item {latex_text(note)}" for note in notes), r"\end{itemize}",
        *inputs,
        "\\end{document}\n",
    ])  # fmt: skip


def page(
    paragraph: str, tables: Sequence[Table], notes: Sequence[str], images: Mapping[str, Path]
) -> str:
    encoded = {name: base64.b64encode(path.read_bytes()).decode() for name, path in images.items()}
    template = _TEMPLATES.get_template("report.html")
    return template.render(paragraph=paragraph, tables=tables, notes=notes, images=encoded)
