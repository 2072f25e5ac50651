"""Takes each chunk in exactly once, and knows which are on disk."""

import logging
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from footfall.core.files import sync
from footfall.core.records import Chunk
from footfall.core.spaces import Spaces
from footfall.core.wire import MalformedChunkError, decode_chunk
from footfall.learner.journal import Journal

log = logging.getLogger(__name__)

SILENT_SECONDS = 60.0  # a life that is silent for longer is left out of broadcasts


class Intake:
    def __init__(self, run: str, spaces: Spaces, journal: Journal, on_policy: bool = False) -> None:
        self.received: dict[str, int] = {}  # for each life, the sequence number that is next
        self.duplicates = self.malformed = 0
        self._run = run
        self._spaces = spaces
        self._journal = journal
        self._on_policy = on_policy
        self._stored: dict[str, int] = {}
        self._heard: dict[str, float] = {}
        self._syncer = ThreadPoolExecutor(1)
        self._syncing: Future[dict[str, int]] | None = None

    def accept(self, messages: Iterable[bytes], stages: range) -> Iterator[Chunk]:
        """Writes down and yields the chunks that are next in line, of this run and these stages."""
        for message in messages:
            try:
                chunk = decode_chunk(message, self._spaces, needs_log_prob=self._on_policy)
            except MalformedChunkError as error:
                self.malformed += 1
                if self.malformed.bit_count() == 1:  # a flood must not fill the log
                    log.warning("refused a chunk (%d so far): %s", self.malformed, error)
                continue
            label = chunk.label
            self._heard[label.life] = time.monotonic()
            expected = max(self.received.get(label.life, 0), label.oldest_kept)
            if label.sequence != expected:  # an early one comes again, after those before it
                self.duplicates += label.sequence < expected
                continue
            wanted = label.run == self._run and label.stage in stages
            if wanted:
                self._journal.append(message, len(chunk.transitions))
            self.received[label.life] = expected + 1
            if wanted:
                yield chunk

    def watermarks(self) -> tuple[dict[str, int], dict[str, int]]:
        """The chunks received, and those on disk, for each life that was heard from lately."""
        if self._syncing and self._syncing.done():
            self._stored, self._syncing = self._syncing.result(), None
        lately = time.monotonic() - SILENT_SECONDS
        self._heard = {life: when for life, when in self._heard.items() if when > lately}
        return (
            {life: self.received.get(life, 0) for life in self._heard},
            {life: self._stored.get(life, 0) for life in self._heard},
        )

    def start_sync(self) -> None:
        """Have what was received so far put on disk, while the learner goes on."""
        if self._syncing is None and self._stored != self.received:
            paths = self._journal.take_unsynced()
            self._syncing = self._syncer.submit(_sync_all, paths, dict(self.received))

    def sync(self) -> None:
        if self._syncing:
            self._syncing.result()
        self._syncing = None
        self._stored = _sync_all(self._journal.take_unsynced(), dict(self.received))


def _sync_all(paths: set[Path], received: dict[str, int]) -> dict[str, int]:
    for path in paths:
        sync(path)
    return received
