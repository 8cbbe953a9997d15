"""Reads the project's Python source without running it, and fingerprints what a job depends on."""

import ast
import hashlib
import json
import os
import re
from functools import cache
from pathlib import Path

from sbibench.errors import InputError
from sbibench.folders import PACKAGE, PLUGIN_FOLDERS, plugin_folders

_BY_PRODUCTS = ("~", ".bak", ".swp", ".DS_Store")
_PROSE = re.compile(r'\A\s*"""(?s:.*?)"""|^\s*#.*', re.MULTILINE)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def content_digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from error


def module_file(module: str) -> Path | None:
    """The file of a module of this package or of a plug-in; None for any other name."""
    package, *parts = module.split(".")
    if package != "sbibench" or not parts:
        return None
    folders = [PACKAGE]
    if parts[0] in PLUGIN_FOLDERS.values() and len(parts) > 1:
        folders = plugin_folders(parts.pop(0))
    candidates = (
        path
        for folder in folders
        for ending in (".smk", "/__init__.py", ".py")
        for path in [folder / ("/".join(parts) + ending)]
    )
    return next((path for path in candidates if path.is_file()), None)


def fingerprint(*modules: str, within: str = "sbibench") -> str:
    """Changes with the code of these modules and of their imports from the package `within`.

    Prose does not count.
    """
    digests, waiting = {}, list(modules)
    while waiting:
        module = waiting.pop()
        if module not in digests and module.startswith(within) and (path := module_file(module)):
            digests[module], imported = _summary(module, path, path.stat().st_mtime_ns)
            waiting += imported
            if path.parent.name in PLUGIN_FOLDERS.values():
                digests |= _companions(module, path)
    return digest(digests)


def _companions(module: str, path: Path) -> dict[str, str]:
    """The digests of a task's table, or of an external method's `NAME.*` and folder `NAME/`."""
    if path.suffix == ".smk":
        files = list(path.parent.glob(f"{path.stem}.*"))
        for folder, folders, names in os.walk(path.with_suffix(""), followlinks=True):
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
            files += [Path(folder, name) for name in names]
    else:
        is_stored = b"StoredTask" in path.read_bytes()
        files = [path.with_suffix(suffix) for suffix in (".npz", ".csv") if is_stored]
    return {
        f"{module} {file.relative_to(path.parent)}": _cached_digest(file, file.stat().st_mtime_ns)
        for file in files
        if file != path and file.is_file() and not file.name.endswith(_BY_PRODUCTS)
    }


@cache
def _cached_digest(path: Path, modified: int) -> str:
    return str(content_digest(path))


@cache
def _summary(module: str, path: Path, modified: int) -> tuple[str, list[str]]:
    """A digest of the module's code, and every name that it imports."""
    if path.suffix == ".smk":
        return digest(_PROSE.sub("", path.read_text("utf-8-sig")).split()), []
    tree, imported = parse(path), []
    package = module.split(".") if path.stem == "__init__" else module.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :] or [ast.Pass()]
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parts = package[: len(package) + 1 - node.level] if node.level else []
            parent = ".".join([*parts, node.module] if node.module else parts)
            imported += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return digest(ast.unparse(tree)), imported
