"""The hub: all that the three roles share."""

from typing import Protocol

CALL_SECONDS = 3.0  # after which a call to the hub is given up
NOTICE_SECONDS = 10.0
MAX_MESSAGE_BYTES = 256 * 2**20


class Hub(Protocol):
    """A queue of chunks and a board of notices. It can be pickled, and shared by threads.

    A hub promises little, because actors keep their chunks and every role repeats its notices.
    While it cannot be reached no call raises or takes more than a few seconds: writes are lost and
    reads find nothing.
    """

    def push(self, chunk: bytes) -> None:
        """Queue a chunk. One sender's chunks keep their order."""

    def take(self, wait: float) -> list[bytes]:
        """Remove and return queued chunks, oldest first, waiting up to `wait` s for the first."""

    def post(self, topic: str, notice: bytes) -> None:
        """Replace the topic's notice. It lapses after `NOTICE_SECONDS`."""

    def read(self, topic: str) -> bytes | None:
        """The topic's notice, if it has one."""
