"""The hub on a Redis server, where each role can restart alone."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from footfall.core.deployment import RedisConfig
from footfall.core.errors import InputError
from footfall.core.hub import CALL_SECONDS, MAX_MESSAGE_BYTES, NOTICE_SECONDS
from footfall.services.rpc.addresses import check_address
from footfall.services.rpc.credentials import read_token
from footfall.services.waiting import wait_for

BLOCK_SECONDS = 1.0  # well under CALL_SECONDS, so that an empty stream is no time-out
TAKE_CHUNKS = 1024
ABANDONED_SECONDS = 600  # the stream of a run that nobody pushes to is deleted after this

# MAXLEN counts entries. Here an entry's id is the number of bytes pushed up to its end, so MINID
# counts bytes. A stream that refuses the id was written by something else, and starts afresh.
_PUSH = """
local stream, counter, chunk, room, lifetime = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]
local pushed = redis.call('INCRBY', counter, math.max(#chunk, 1))
local oldest = string.format('%d', math.max(0, pushed - room + 1))
local add = {'XADD', stream, 'MINID', oldest, string.format('%d-0', pushed), 'chunk', chunk}
if type(redis.pcall(unpack(add))) == 'table' then
    redis.call('DEL', stream)
    redis.call(unpack(add))
end
redis.call('EXPIRE', stream, lifetime)
redis.call('EXPIRE', counter, lifetime)
"""

log = logging.getLogger(__name__)


class RedisHub:
    """Implements `footfall.core.hub.Hub`. Past `max_bytes` of chunks, the oldest are dropped."""

    def __init__(self, config: RedisConfig, max_bytes: int = MAX_MESSAGE_BYTES) -> None:
        address = check_address(config.address)
        self.__setstate__((address, read_token(config.password_file), config.name, max_bytes))

    def __getstate__(self) -> tuple[str, str | None, str, int]:
        """The password travels too: a worker on another host has no such file."""
        return self._settings

    def __setstate__(self, settings: tuple[str, str | None, str, int]) -> None:
        self._settings = settings
        self._address, password, name, self._max_bytes = settings
        self._prefix = f"footfall:{{{name}}}:"
        self._stream = self._prefix + "chunks"
        self._lost = False
        self._redis: Any = redis.Redis.from_url(
            f"redis://{self._address}",
            password=password,
            protocol=2,
            socket_timeout=CALL_SECONDS,
            socket_connect_timeout=CALL_SECONDS,
            socket_keepalive=True,
            retry=Retry(NoBackoff(), 0),  # senders repeat what matters
        )
        self._push = self._redis.register_script(_PUSH)

    def wait_until_reachable(self, stop: threading.Event) -> None:
        """Return once the server answers, or `stop` is set."""

        def ping() -> None:
            try:
                self._redis.ping()
            except redis.AuthenticationError as error:
                raise InputError(
                    f"Redis at {self._address} refuses this client; check redis.password_file "
                    f"({error})"
                ) from error

        wait_for(f"Redis at {self._address}", ping, redis.RedisError, stop)

    def push(self, chunk: bytes) -> None:
        keys = self._stream, self._prefix + "bytes"
        self._call(self._push, keys, (chunk, self._max_bytes, ABANDONED_SECONDS))

    def take(self, wait: float) -> list[bytes]:
        deadline = time.monotonic() + wait
        while True:
            left = min(deadline - time.monotonic(), BLOCK_SECONDS)
            chunks: list[bytes] | None = self._call(self._take, int(left * 1000))
            if chunks is None:
                time.sleep(min(wait, 0.1))  # so that a loop of `take` does not spin
                return []
            if chunks or time.monotonic() >= deadline:
                return chunks

    def post(self, topic: str, notice: bytes) -> None:
        key = f"{self._prefix}notice:{topic}"
        self._call(self._redis.set, key, notice, px=int(NOTICE_SECONDS * 1000))

    def read(self, topic: str) -> bytes | None:
        notice: bytes | None = self._call(self._redis.get, f"{self._prefix}notice:{topic}")
        return notice

    def _take(self, milliseconds: int) -> list[bytes]:
        """What is taken is trimmed, so there is no cursor that a restart could leave wrong."""
        block = milliseconds if milliseconds > 0 else None  # to Redis, 0 means for ever
        streams = self._redis.xread({self._stream: 0}, count=TAKE_CHUNKS, block=block)
        if not streams:
            return []
        entries = streams[0][1]
        position, sequence = map(int, entries[-1][0].split(b"-"))
        self._redis.xtrim(self._stream, minid=f"{position}-{sequence + 1}", approximate=False)
        return [b"".join(fields.values()) for _, fields in entries]

    def _call(self, command: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """The command's result, or None while the server is away."""
        try:
            result = command(*arguments, **options)
        except redis.RedisError as error:
            if not self._lost:
                log.warning("lost Redis at %s (%s)", self._address, error)
            self._lost = True
            return None
        if self._lost:
            log.warning("found Redis at %s again", self._address)
        self._lost = False
        return result
