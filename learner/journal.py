"""The replay on disk: chunks as they came, in append-only segments.

A segment is named for its position: the number of transitions written before it. Each record is a
mark, a CRC-32 of the rest, a position, a length and an encoded chunk, so damage costs only the
records that it touches. A process never appends to another's segment, whose end may be torn.
"""

import logging
import struct
import zlib
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from footfall.core.records import Chunk
from footfall.core.spaces import Spaces
from footfall.core.wire import decode_chunk

log = logging.getLogger(__name__)

_MARK = b"\xf0\x07\xfa\x11"
_SEAL = struct.Struct("<4sI")  # the mark and the checksum
_PLACE = struct.Struct("<QI")  # the position and the length
SEGMENT_BYTES = 64 * 2**20


class Journal:
    def __init__(self, run_dir: Path, segment_rows: int = 1) -> None:
        self.folder = run_dir / "replay"
        self.position = 0  # transitions written in the run so far
        self._segment_rows = segment_rows
        self._segment: Path | None = None
        self._unsynced: set[Path] = set()

    def segments(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]" * 15 + ".chunks"))

    def read(self, spaces: Spaces) -> Iterator[tuple[int, Chunk]]:
        """Each whole chunk with its position, oldest first. Appending goes on after the last."""
        for segment in self.segments():
            self.position = max(self.position, int(segment.stem))
            self._unsynced |= {segment, self.folder}  # its writer may have been killed before that
            for position, encoded in _records(segment):
                chunk = decode_chunk(encoded, spaces)
                self.position = max(self.position, position + len(chunk.transitions))
                yield position, chunk

    def append(self, encoded: bytes, rows: int) -> None:
        mode = "ab"
        if self._segment is None:
            self.folder.mkdir(exist_ok=True)
            # A segment of this name can only be one that holds no whole chunk.
            self._segment, mode = self.folder / f"{self.position:015d}.chunks", "wb"
            self._unsynced.add(self.folder)
        segment, self._segment = self._segment, None  # stays so if the write fails half way
        place = _PLACE.pack(self.position, len(encoded))
        with segment.open(mode) as file:
            file.write(_SEAL.pack(_MARK, zlib.crc32(encoded, zlib.crc32(place))) + place)
            file.write(encoded)
            size = file.tell()
        self._unsynced.add(segment)
        self.position += rows
        if size < SEGMENT_BYTES and self.position - int(segment.stem) < self._segment_rows:
            self._segment = segment

    def take_unsynced(self) -> set[Path]:
        """What must be synced for everything appended so far to be on disk."""
        unsynced, self._unsynced = self._unsynced, set()
        return unsynced

    def drop_before(self, position: int) -> None:
        """Delete the segments that hold nothing from `position` on."""
        segments = self.segments()
        spent = [old for old, new in pairwise(segments) if int(new.stem) <= position]
        if position >= self.position:
            spent, self._segment = segments, None
        for segment in spent:
            segment.unlink()
            self._unsynced.discard(segment)


class Tally(Journal):
    """Counts transitions and writes none, for an algorithm that never reads them again."""

    def append(self, encoded: bytes, rows: int) -> None:
        self.position += rows


def _records(segment: Path) -> Iterator[tuple[int, bytes]]:
    data, offset, whole = segment.read_bytes(), 0, 0
    while 0 <= (offset := data.find(_MARK, offset)) <= len(data) - _SEAL.size - _PLACE.size:
        _, checksum = _SEAL.unpack_from(data, offset)
        position, length = _PLACE.unpack_from(data, offset + _SEAL.size)
        start = offset + _SEAL.size + _PLACE.size
        if zlib.crc32(memoryview(data)[offset + _SEAL.size : start + length]) == checksum:
            yield position, data[start : start + length]
            whole, offset = whole + start + length - offset, start + length
        else:
            offset += 1
    if whole < len(data):
        log.warning("%s is torn or damaged: skipped %d bytes of it", segment, len(data) - whole)
