"""The replay on disk: chunks as they came, in append-only segments.

A segment is named for the number of transitions written before it. Each record is a length, a
CRC-32 and an encoded chunk. A process never appends to another's segment, whose end may be torn.
"""

import logging
import struct
import zlib
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from footfall.core.records import Chunk
from footfall.core.spaces import Spaces
from footfall.core.wire import MalformedChunkError, decode_chunk

log = logging.getLogger(__name__)

_PREFIX = struct.Struct("<II")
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
        """Each whole chunk with its position, oldest first."""
        for segment in self.segments():
            position, data, offset = int(segment.stem), segment.read_bytes(), 0
            while offset < len(data):
                try:
                    record = _record_at(data, offset)
                    chunk = decode_chunk(record, spaces)
                except (struct.error, MalformedChunkError):
                    lost = len(data) - offset
                    log.warning("%s is torn or damaged: skipped its last %d bytes", segment, lost)
                    break
                yield position, chunk
                position += len(chunk.transitions)
                offset += _PREFIX.size + len(record)

    def append(self, encoded: bytes, rows: int) -> None:
        mode = "ab"
        if self._segment is None:
            self.folder.mkdir(exist_ok=True)
            # A segment of this name can only be one that holds no whole chunk.
            self._segment, mode = self.folder / f"{self.position:015d}.chunks", "wb"
            self._unsynced.add(self.folder)
        segment, self._segment = self._segment, None  # stays so if the write fails half way
        with segment.open(mode) as file:
            file.write(_PREFIX.pack(len(encoded), zlib.crc32(encoded)))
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


def _record_at(data: bytes, offset: int) -> bytes:
    length, checksum = _PREFIX.unpack_from(data, offset)
    record = data[offset + _PREFIX.size : offset + _PREFIX.size + length]
    if zlib.crc32(record) != checksum:
        raise MalformedChunkError("its checksum is wrong")
    return record
