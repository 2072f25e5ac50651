"""Writes that a crash cannot tear."""

import os
from pathlib import Path

PARTIAL = ".partial"


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Leave `path` with its old content or the new one; if `durable`, after a power cut too."""
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if durable:
        sync(path.parent)


def remove_partial_files(folder: Path) -> None:
    """What killed writers have left. Only for the one process that writes in `folder`."""
    for partial in folder.glob(f".*{PARTIAL}"):
        partial.unlink()


def sync(path: Path) -> None:
    """Wait until a file's content, or a directory's names, are on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
