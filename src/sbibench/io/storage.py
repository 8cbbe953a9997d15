"""Stored results: `.npz` files with a format version, written atomically and free of pickles."""

import json
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from sbibench.errors import InputError

FORMAT_VERSION = 2


class Status(StrEnum):
    OK = "ok"
    NOT_APPLICABLE = "not_applicable"
    FAILED = "failed"
    TIMEOUT = "timeout"


class DamagedError(InputError):
    """A stored file that is truncated or fails its checksums."""


@dataclass
class Record:
    """Named arrays, and facts about them that JSON can hold."""

    arrays: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT_VERSION

    @classmethod
    def without_result(cls, status: Status, note: str) -> "Record":
        return cls(facts={"status": status, "note": note})

    @property
    def status(self) -> Status:
        return Status(self.facts.get("status", Status.OK))

    @property
    def note(self) -> str:
        return self.facts.get("note", "")

    def include(self, other: "Record") -> None:
        self.arrays |= other.arrays
        self.facts |= other.facts

    def without_parts(self) -> dict[str, Any]:
        return {name: values for name, values in self.arrays.items() if "/" not in name}

    def part(self, prefix: str) -> dict[str, Any]:
        """The arrays named `prefix/NAME`, by NAME."""
        names = (name for name in self.arrays if name.startswith(f"{prefix}/"))
        return {name.removeprefix(f"{prefix}/"): self.arrays[name] for name in names}

    def add_part(self, prefix: str, arrays: dict[str, Any]) -> None:
        self.arrays |= {f"{prefix}/{name}": values for name, values in arrays.items()}


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(path: Path, record: Record) -> None:
    for name, values in record.arrays.items():  # `savez` can refuse them only from NumPy 2.2
        if np.asarray(values).dtype.hasobject:
            raise ValueError(f"The array {name!r} holds Python objects, which need a pickle.")
    with atomically(path) as partial, partial.open("wb") as file:
        facts = json.dumps(record.facts)
        np.savez(file, format=FORMAT_VERSION, facts=facts, **record.arrays)


def load(path: Path, facts_only: bool = False) -> Record:
    try:
        with np.load(path) as file:
            names = [] if facts_only else file.files
            arrays = {name: file[name][()] for name in dict.fromkeys(["format", "facts", *names])}
        version, facts = arrays.pop("format"), json.loads(arrays.pop("facts"))
    except (
        zipfile.BadZipFile,
        EOFError,
        KeyError,
        ValueError,
        NotImplementedError,
        TokenError,
    ) as error:
        raise DamagedError(f"{path} is damaged ({error}).") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, which needs a newer sbibench.")
    return Record(arrays, facts, int(version))


def stored(path: Path) -> Record | None:
    with suppress(FileNotFoundError, IsADirectoryError, DamagedError):
        return load(path)
    return None


def load_or_discard(path: Path, facts_only: bool = False) -> Record:
    """For a run's own results, which it can make again."""
    try:
        return load(path, facts_only)
    except DamagedError as error:
        path.unlink()
        raise DamagedError(f"{error} The next run makes it again.") from error
