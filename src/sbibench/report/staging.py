"""A report's files replace those of the last one only once all of them are written."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure

STAGE = ".next-report"


class Stage:
    def __init__(self, path: Path) -> None:
        self.path = path

    def file(self, name: str) -> Path:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        return self.path / name

    def write(self, name: str, text: str) -> None:
        self.file(name).write_text(text, "utf-8", newline="")

    def save(self, name: str, figure: Figure, formats: Sequence[str]) -> Path:
        for suffix in formats:
            # Without a date, equal results give equal files.
            figure.savefig(self.file(f"{name}.{suffix}"), dpi=110, metadata={"CreationDate": None})
            figure.set_layout_engine("none")  # it is laid out now, which is half of the cost
        return self.path / f"{name}.png"


@contextmanager
def staged(folder: Path, listing: str) -> Iterator[Stage]:
    """`listing` names the files of the last report, so that exactly those are removed."""
    stage, listed = Stage(folder / STAGE), folder / listing
    shutil.rmtree(stage.path, ignore_errors=True)
    try:
        yield stage
        files = sorted(path for path in stage.path.rglob("*") if path.is_file())
        names = [path.relative_to(stage.path).as_posix() for path in files]
        earlier = listed.read_text("utf-8").splitlines() if listed.exists() else []
        outdated = [name for name in earlier if name not in names]
        listed.parent.mkdir(exist_ok=True)
        listed.write_text("".join(f"{name}\n" for name in names + outdated), "utf-8")
        for name in names:
            (stage.path / name).replace(Stage(folder).file(name))
        for path in (folder / name for name in outdated):
            if path.resolve().is_relative_to(folder.resolve()):
                path.unlink(missing_ok=True)
        listed.write_text("".join(f"{name}\n" for name in names), "utf-8")
    finally:
        shutil.rmtree(stage.path, ignore_errors=True)
