"""Keeps data sets of plain arrays, each under the hash of all that made it."""

import hashlib
import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from footfall.core.errors import InputError
from footfall.core.files import OutputFile

log = logging.getLogger(__name__)

Arrays = dict[str, NDArray[Any]]

_DIGEST = "sha256"


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "footfall" / "probes"


def cached(makings: object, make: Callable[[], Arrays]) -> tuple[Arrays, Path | None]:
    """The data set, and its file unless that cannot be written. `makings` are plain JSON.

    A file appears whole or not at all, so two commands at once only do the work twice.
    """
    text = json.dumps(makings, sort_keys=True)
    path = folder() / f"{hashlib.sha256(text.encode()).hexdigest()[:32]}.safetensors"
    if arrays := _read(path, text):
        log.info("the probes are those in %s", path)
        return arrays, path
    arrays = make()
    metadata = {"makings": text, _DIGEST: _digest(arrays, text)}
    try:
        OutputFile(path, force=True).write(safetensors.numpy.save(arrays, metadata))
    except InputError as error:
        log.warning("the probes are not kept: %s", error)
        return arrays, None
    return arrays, path


def _read(path: Path, makings: str) -> Arrays | None:
    if not os.path.isfile(path):  # noqa: PTH113 (before 3.14, Path's may raise)
        return None
    foreign_dtype = TypeError, AttributeError
    with (
        suppress(OSError, safetensors.SafetensorError, *foreign_dtype),
        safetensors.safe_open(path, "numpy") as file,
    ):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (file.metadata() or {}).get(_DIGEST) == _digest(arrays, makings):
            return arrays
    log.warning("%s is damaged, so the probes are made again", path)
    return None


def _digest(arrays: Arrays, makings: str) -> str:
    digest = hashlib.sha256(makings.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
