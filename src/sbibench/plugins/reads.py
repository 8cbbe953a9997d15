"""The part of a version that only running can show: the files and modules that a plug-in reads."""

import glob
import os
import re
import sys
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

import platformdirs

from sbibench.folders import PACKAGE, project_folder
from sbibench.io.digests import content_digest, digest
from sbibench.plugins.versions import code_digest

# Digests by file, or by pattern of a listing. Within the project's folder they are relative.
Reads = dict[str, str | None]

_PYTHON = f"{Path(os.__file__).parent}/"
_INSTALLED = re.compile(r"/(site-packages|dist-packages|__pycache__)/")
_SYSTEM = tuple(f"{Path(folder).resolve()}/" for folder in map(str, [
    PACKAGE, _PYTHON, Path(sys.executable).parent, platformdirs.user_cache_dir(),
    platformdirs.user_config_dir(), "/bin", "/dev", "/etc", "/lib", "/proc", "/sbin", "/sys",
    "/usr/share/zoneinfo",
]))  # fmt: skip


def is_installed(path: str) -> bool:
    return path.startswith(_SYSTEM) or bool(_INSTALLED.search(path))


def identity(name: str) -> str | None:
    """A missing file has that of an empty listing."""
    if (path := project_folder() / name).is_file():
        return code_digest(path) if path.suffix == ".py" else content_digest(path)
    return digest(sorted(glob.glob(name, root_dir=project_folder(), recursive=True)))  # noqa: PTH207


def changed(reads: Reads) -> Reads:
    return {name: now for name, then in reads.items() if (now := identity(name)) != then}


class Watch:
    """Notes what this process reads from now on, less its own scratch files and `ignored`."""

    def __init__(self, ignored: Iterable[Path]) -> None:
        self.project, self.start, self.is_busy = project_folder(), time.time(), False
        self.ignored = tuple(f"{path}/" for path in ignored)
        self.seen: Reads = {}
        self.may_write: set[str] = set()  # these are the job's own if they change while it runs
        sys.addaudithook(self._hear)

    def reads(self) -> Reads:
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and not is_installed(file) and file.startswith("/"):
                self._hear("open", (file, "r", os.O_RDONLY))
        own = changed({name: self.seen[name] for name in self.may_write})
        return {name: then for name, then in self.seen.items() if then and name not in own}

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or self.is_busy:
            return
        self.is_busy = True
        with suppress(OSError, TypeError, ValueError):  # not all arguments are paths
            _EVENTS[event](self, *arguments)
        self.is_busy = False

    def _open(self, path: Any, mode: object = None, flags: int = os.O_RDWR) -> None:
        if not (name := self._name(path)):
            return
        if flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
            self.seen[name] = None
        elif (file := self.project / name).is_file():
            is_scratch = self.start <= file.stat().st_mtime <= time.time()
            self._note(name, is_scratch, may_write=bool(flags & os.O_RDWR))
        elif mode and not file.exists() and _is_called_by_a_plugin():
            self._note(name, is_scratch=False, may_write=True)

    def _run(self, program: Any, arguments: Any, *rest: object) -> None:
        for word in [program, *arguments, *" ".join(map(str, arguments)).split()]:
            with suppress(OSError, TypeError, ValueError):
                self._open(word)

    def _list(self, folder: Any) -> None:
        if not any("glob" in code.co_name for code in _callers()[:-1]):  # whose pattern is noted
            self._glob(folder, "*")

    def _glob(self, folder: Any, pattern: str) -> None:
        if _is_called_by_a_plugin() and (name := self._name(Path(folder or ".", pattern))):
            self._note(name, is_scratch=False, may_write=True)

    def _note(self, name: str, is_scratch: bool, may_write: bool) -> None:
        if name not in self.seen:
            self.seen[name] = None if is_scratch else identity(name)
        if may_write:
            self.may_write.add(name)

    def _name(self, given: Any) -> str | None:
        path = Path(os.path.abspath(os.fsdecode(given)))  # noqa: PTH100
        if any(
            is_installed(p) or p.startswith(self.ignored)
            for p in (f"{path}/", f"{path.resolve()}/")
        ):
            return None
        return str(path.relative_to(self.project) if path.is_relative_to(self.project) else path)


_EVENTS: dict[str, Any] = {
    **dict.fromkeys(["open", "ctypes.dlopen", "sqlite3.connect"], Watch._open),
    **dict.fromkeys(["os.listdir", "os.scandir"], Watch._list),
    "pathlib.Path.glob": Watch._glob,
    "pathlib.Path.rglob": lambda watch, folder, pattern: watch._glob(folder, f"**/{pattern}"),
    "glob.glob": lambda watch, pattern, recursive: watch._glob(".", pattern),
    "subprocess.Popen": Watch._run,
}


def _callers() -> list[CodeType]:
    """From the innermost, through Python's own library, up to the first that lies outside it."""
    codes = []
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if (file := frame.f_code.co_filename) != __file__:
            codes.append(frame.f_code)
            if not file.startswith((_PYTHON, "<frozen os>")) or _INSTALLED.search(file):
                break
    return codes


def _is_called_by_a_plugin() -> bool:
    caller = _callers()[-1].co_filename
    return not (caller.startswith("<") or is_installed(caller))
