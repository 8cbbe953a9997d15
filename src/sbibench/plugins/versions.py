"""The one notion of version, for reruns, for merging runs and for saved fits.

It is a digest of all the code that can change a result, read without running it. Prose, the text
of errors, and this package's plumbing do not count. `reads` adds the files that the code opens.
"""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from pathlib import Path

from sbibench.errors import InputError
from sbibench.folders import PACKAGE, PLUGIN_FOLDERS, plugin_folders, project_folder
from sbibench.io.digests import content_digest, digest

PLUMBING = re.compile(
    r"sbibench\.(checks|cli|errors|folders|io|named_draws|plugins|progress|report|runner"
    r"|harness\.(format_1|saved_fits))\b"
)
PLUGIN = re.compile(rf"sbibench\.({'|'.join(PLUGIN_FOLDERS.values())})\.")
# Libraries open these outside Python, where `reads` cannot see it.
_OPENED_UNSEEN = re.compile(r"[^\0\n]{1,200}\.(h5|hdf5?|nc|mat|parquet|feather|root|safetensors)")
_ERROR = re.compile(r"(Error|Exception|NotApplicable)$")
_BY_PRODUCTS = ("~", ".bak", ".swp", ".DS_Store")
_PROSE = re.compile(r'\A\s*"""(?s:.*?)"""|^\s*#.*', re.MULTILINE)


@dataclass(frozen=True)
class Version:
    own: str  # of plug-ins and the user's modules
    shared: str  # of this package's library
    modules: tuple[str, ...] = field(compare=False)
    modified: dict[Path, int] = field(compare=False)

    def __str__(self) -> str:
        return f"{self.own}-{self.shared}"

    def is_current(self) -> bool:
        untouched = all(p.exists() and p.stat().st_mtime_ns == t for p, t in self.modified.items())
        return untouched or version(*self.modules) == self


def version(*modules: str) -> Version:
    """Of these modules, and of all that they import."""
    own: dict[str, str | None] = {}
    shared, files = {}, []
    for module, path in closure(*modules).items():
        if is_library(module):
            shared[module], companions = code_digest(path), {}
        else:
            own[module], companions = code_digest(path), _companions(path)
        own |= {f"{module} {name}": content_digest(file) for name, file in companions.items()}
        files += [path, *companions.values()]
    return Version(digest(own), digest(shared), modules, {p: p.stat().st_mtime_ns for p in files})


def closure(*modules: str, with_library: bool = True) -> dict[str, Path]:
    """The files of these modules and of their imports, less plumbing and installed packages."""
    found, seen, waiting, project = {}, set(modules), list(modules), project_folder()
    while waiting:
        module = waiting.pop()
        if (with_library or not is_library(module)) and (path := _file_of(module, project)):
            found[module], new = path, set(imports(module, path)) - seen
            waiting += [name for name in new if not PLUMBING.match(name)]
            seen |= new
    return found


def is_library(module: str) -> bool:
    return module.startswith("sbibench.") and not PLUGIN.match(module)


def imports(module: str, path: Path, at_top: bool = False) -> Iterator[str]:
    """Every name that may be a module which it imports, or only those `at_top` of its file."""
    package = module.split(".") if path.stem == "__init__" else module.split(".")[:-1]
    for node in _source(path).imports:
        if at_top and node.col_offset:
            continue
        parent = []
        if isinstance(node, ast.ImportFrom):
            parent = package[: len(package) + 1 - node.level] if node.level else []
            parent += node.module.split(".") if node.module else []
        for alias in node.names:
            yield from accumulate([*parent, *alias.name.split(".")], "{}.{}".format)


def code_digest(path: Path) -> str:
    return _source(path).digest


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from error


def _file_of(module: str, project: Path) -> Path | None:
    folders, parts = [project], module.split(".")
    if PLUGIN.match(module):
        folders, parts = plugin_folders(parts[1]), parts[2:]
    elif parts[0] == "sbibench":
        folders, parts = [PACKAGE], parts[1:]
    endings = (".smk", "/__init__.py", ".py") if parts else ()
    candidates = (folder / ("/".join(parts) + end) for folder in folders for end in endings)
    return next((path for path in candidates if path.is_file()), None)


def _companions(path: Path) -> dict[str, Path]:
    """A plug-in's folder `NAME/`, a rule's `NAME.*`, and the binary data that the code names."""
    files = list(path.parent.glob(f"{path.stem}.*")) if path.suffix == ".smk" else []
    if path.parent.name in PLUGIN_FOLDERS.values():
        for folder, folders, names in os.walk(path.with_suffix(""), followlinks=True):
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
            files += [Path(folder, name) for name in names if not name.endswith(_BY_PRODUCTS)]
    named = {str(file.relative_to(path.parent)): file for file in files if file != path}
    for name in _source(path).data_names:
        named |= {f"beside {name}": path.parent / name, name: project_folder() / name}
    return {n: file for n, file in named.items() if file.is_file() and not n.endswith(_BY_PRODUCTS)}


@dataclass
class _Source:
    digest: str = ""
    imports: list[ast.Import | ast.ImportFrom] = field(default_factory=list)
    data_names: list[str] = field(default_factory=list)

    def outline(self, node: object) -> object:
        """The syntax tree, without what varies between releases of Python, such as empty fields."""
        match node:
            case list():
                return [part for part in map(self.outline, node) if part]
            case ast.Expr(value=ast.Constant()) | ast.Pass():
                return None
            case ast.JoinedStr(values=parts):
                return ["JoinedStr", self.outline([p for p in parts if vars(p).get("value") != ""])]
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                return self.outline(node.orelse)
            case ast.Raise(exc=ast.Call(func=ast.Name(id=kind))) if _ERROR.search(kind):
                return ["Raise", kind]
            case ast.Constant(value=value) | ast.MatchSingleton(value=value):
                if isinstance(value, str) and _OPENED_UNSEEN.fullmatch(value):
                    self.data_names.append(value)
                return ascii(value)
            case ast.AST():
                if isinstance(node, ast.Import | ast.ImportFrom):
                    self.imports.append(node)
                fields = {name: self.outline(value) for name, value in ast.iter_fields(node)}
                return [type(node).__name__, {name: part for name, part in fields.items() if part}]
        return "None" if node is None else node


def _source(path: Path) -> _Source:
    return _read_source(path, path.stat().st_mtime_ns)


@cache
def _read_source(path: Path, modified: int) -> _Source:
    if path.suffix == ".smk":
        return _Source(digest(_PROSE.sub("", path.read_text("utf-8-sig")).split()))
    source = _Source()
    source.digest = digest(source.outline(parse(path)))
    return source
