"""What the gRPC services offer, without gRPC.

Every method may be called from several threads at once. It raises `InputError` for a bad request
and `RunError` when something is unavailable.
"""

from typing import Protocol

from footfall.core.reports import Status
from footfall.core.scores import Record, ZooEntry


class RunControl(Protocol):
    def status(self) -> Status: ...

    def scale(self, actors: int) -> None: ...

    def stop(self) -> None: ...

    def checkpoint(self, id: str) -> bytes:
        """A checkpoint's model file, for the evaluator."""


class ZooShelf(Protocol):
    def entries(self) -> list[ZooEntry]: ...

    def find(self, by: Record | None = None, id: str | None = None) -> ZooEntry:
        """A record's holder, or the entry of an id, which may be "last". With neither, the best."""

    def model(self, id: str) -> bytes:
        """An entry's model file."""
