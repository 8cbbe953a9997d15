"""Short digests of values and of files."""

import hashlib
import json
from functools import cache
from pathlib import Path


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def content_digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    stat = path.stat()
    return _of_file(path.absolute(), stat.st_ctime_ns, stat.st_size)


@cache
def _of_file(path: Path, changed: int, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
