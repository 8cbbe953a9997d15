"""The part of a version that only running can show: the files and modules that a plug-in reads."""

import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from sbibench.folders import PACKAGE, PLUGIN_FOLDERS, plugin_folders, project_folder
from sbibench.io.digests import content_digest, digest
from sbibench.plugins.versions import code_digest

Reads = dict[str, str | None]  # digests by path, which is relative within the project's folder

_INSTALLED = re.compile(r"/(site-packages|dist-packages|__pycache__)/")
_NOT_DATA: tuple[str | Path, ...] = (
    PACKAGE, Path(os.__file__).parent, Path(sys.executable).parent, platformdirs.user_cache_dir(),
    platformdirs.user_config_dir(), "/bin", "/dev", "/etc", "/lib", "/proc", "/sbin", "/sys",
    "/usr/bin", "/usr/lib", "/usr/share/zoneinfo",
)  # fmt: skip


def identity(name: str) -> str | None:
    path = project_folder() / name
    if path.is_dir():
        return digest(sorted(entry.name for entry in path.glob("[!._]*")))
    return code_digest(path) if path.suffix == ".py" and path.exists() else content_digest(path)


def changed(reads: Reads) -> Reads:
    return {name: now for name, then in reads.items() if (now := identity(name)) != then}


class Watch:
    """Notes what this process reads from now on, less its own scratch files and `ignored`."""

    def __init__(self, *ignored: Path) -> None:
        self.project, self.start, self.is_busy = project_folder(), time.time(), False
        self.ignored = tuple(f"{Path(folder).resolve()}/" for folder in (*_NOT_DATA, *ignored))
        self.of_plugins = {p for name in PLUGIN_FOLDERS.values() for p in plugin_folders(name)}
        self.seen: dict[str, str | None] = {}
        sys.addaudithook(self._hear)

    def reads(self) -> Reads:
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and not self._is_ignored(file):
                self._hear("open", (file, "r", os.O_RDONLY))
        return {name: then for name, then in self.seen.items() if then}

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            paths, writes = arguments[:1], arguments[2] & (os.O_WRONLY | os.O_RDWR)
        elif event in ("os.listdir", "os.scandir", "ctypes.dlopen", "sqlite3.connect"):
            paths, writes = arguments[:1], False
        elif event == "subprocess.Popen":  # a program, and the files that it is given
            paths, writes = (arguments[0], *" ".join(map(str, arguments[1])).split()), False
        else:
            return
        if not self.is_busy:
            self.is_busy = True
            for path in paths:
                with suppress(OSError, TypeError, ValueError):  # not all of them are paths
                    self._note(Path(os.path.abspath(os.fsdecode(path))), writes)  # noqa: PTH100
            self.is_busy = False

    def _note(self, path: Path, writes: bool) -> None:
        name = str(path.relative_to(self.project) if path.is_relative_to(self.project) else path)
        if writes:
            self.seen[name] = None
        elif name not in self.seen and not self._is_plumbing(path):
            is_scratch = self.start <= path.stat().st_mtime <= time.time()
            self.seen[name] = None if is_scratch else identity(name)

    def _is_ignored(self, path: str) -> bool:
        return path.startswith(self.ignored) or bool(_INSTALLED.search(path))

    def _is_plumbing(self, path: Path) -> bool:
        """Plug-ins' own code has a version already, and Python lists folders to find modules."""
        if self._is_ignored(f"{path}/") or self._is_ignored(f"{path.resolve()}/"):
            return True
        if path.is_dir():
            return path in self.of_plugins or str(path) in (*sys.path, *sys.path_importer_cache)
        return path.suffix in (".py", ".smk") and path.parent in self.of_plugins
