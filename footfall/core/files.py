"""Writes that a crash cannot tear, and that replace no file of the user's unasked."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from footfall.core.errors import InputError, RunError

PARTIAL = ".partial"

PathLike = str | os.PathLike[str]


def ending_in(name: PathLike, suffixes: Sequence[str]) -> Path:
    """The user's path, if its suffix is one of these, in any case."""
    if (path := Path(name)).suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}")
    return path


class OutputFile:
    """A file that the user has asked for. Make it before the work: it refuses a bad place at once.

    A file that holds something is replaced only with `force`. An empty one, as `mktemp` leaves,
    is free. Folders on the way are made when it is written.
    """

    def __init__(self, path: Path, *, force: bool = False) -> None:
        self.path = path
        self._force = force
        with self._explaining():
            self._target = path.expanduser().resolve()  # a link stays, and leads to the new file
            self._check()

    def write(self, data: bytes) -> None:
        with self.staged() as file:
            file.write_bytes(data)

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """For a writer that takes a path: what it leaves becomes the file, unless it raises."""
        folder = self._target.parent
        with self._explaining():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".footfall-", dir=folder) as stage:
                yield (file := Path(stage, self.path.name))
                sync(file)
                self._check()  # another may have been written during the work
                file.replace(self._target)

    def _check(self) -> None:
        try:
            size = self._target.stat().st_size
        except FileNotFoundError:
            pass
        else:
            if not self._target.is_file():
                kind = "a directory" if self._target.is_dir() else "no regular file"
                raise InputError(f"cannot write {self.path}: it is {kind}")
            if size and not self._force:
                raise InputError(f"{self.path} exists: --force replaces it")
        tempfile.TemporaryFile(dir=next(filter(Path.exists, self._target.parents))).close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror or error}") from error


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


@contextmanager
def secret_file(path: Path, data: bytes) -> Iterator[None]:
    """A file that only its owner can read, at any moment, and that lasts for the block."""
    try:
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete_on_close=False) as new:
            if os.fstat(new.fileno()).st_mode & 0o077:
                raise InputError(f"the file system of {path.parent} cannot keep a token private")
            new.write(data)
            new.close()
            Path(new.name).replace(path)
    except OSError as error:
        raise RunError(f"cannot write in {path.parent}: {error.strerror}") from error
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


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
