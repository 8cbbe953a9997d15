"""Writes a working example of a plug-in into the user's folder."""

import keyword
import re
from pathlib import Path

from sbibench.errors import InputError
from sbibench.folders import PACKAGE, PLUGIN_FOLDERS
from sbibench.plugins import available


def write_example(kind: str, name: str, external: bool = False) -> list[Path]:
    """The files written. Nothing is overwritten, and no shipped plug-in is hidden."""
    if (
        not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)
        or keyword.iskeyword(name)
        or name == "rules"
    ):
        raise InputError(
            f"{name!r} cannot be a name: it must start with a letter, have only letters, digits "
            "and `_`, and be neither `rules` nor a Python keyword."
        )
    if external and kind != "method":
        raise InputError("Only a method can be external.")
    if taken := [other for other in available(kind).values() if other.name.lower() == name.lower()]:
        raise InputError(f"There is a {kind} named {taken[0].name} already, in {taken[0].path}.")
    stem = Path(PLUGIN_FOLDERS[kind], name)
    files = {stem.with_suffix(".py"): f"{kind}.py"}
    if external:
        files = {stem / "fit.py": "external.py", stem.with_suffix(".smk"): "external.smk"}
    for path, template in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write((PACKAGE / "templates" / template).read_text("utf-8").replace("NAME", name))
    return list(files)
