"""The files of the launch directory that workers on other hosts get."""

import os
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from footfall.core.errors import InputError

MAX_BYTES = 256 * 2**20  # Ray holds the archive in the head's memory, and refuses 512 MiB
SKIPPED = (".*", "__pycache__", "runs")
# A directory with one of these is a virtualenv, a conda environment or a run.
MARKERS = ("pyvenv.cfg", "conda-meta", "footfall.lock")


def launch_files(root: Path, exclude: tuple[str, ...] = ()) -> dict[str, Path]:
    """Files by relative name. A pattern in `exclude` matches a name, or a path from the root."""
    patterns = (*SKIPPED, *(pattern.removeprefix("./").rstrip("/") for pattern in exclude))

    def walk(directory: Path, above: frozenset[Path]) -> Iterator[tuple[str, Path]]:
        for path in sorted(directory.iterdir()):
            name = path.relative_to(root).as_posix()
            skipped = any(fnmatch(path.name, each) or fnmatch(name, each) for each in patterns)
            if skipped or not os.access(path, os.R_OK):
                continue
            if path.is_file():
                yield name, path
            elif path.is_dir() and path.resolve() not in above and not _is_marked(path):
                yield from walk(path, above | {path.resolve()})

    files = {}
    sizes: Counter[str] = Counter()
    for name, path in walk(root, frozenset({root.resolve()})):
        files[name] = path
        sizes[name.partition("/")[0]] += path.stat().st_size
        if sizes.total() > MAX_BYTES:
            raise InputError(
                f"{root} holds more than the {MAX_BYTES // 2**20} MiB that can be sent to the "
                f"cluster's workers, most of all in {sizes.most_common(1)[0][0]}: list what they "
                "do not need in ray.exclude, or launch from a smaller directory"
            )
    return files


def pack(files: dict[str, Path], archive: Path) -> None:
    with ZipFile(archive, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed:
        for name, path in files.items():
            packed.write(path, name)


def _is_marked(directory: Path) -> bool:
    return any(os.access(directory / marker, os.F_OK) for marker in MARKERS)
