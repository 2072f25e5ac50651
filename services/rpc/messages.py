"""Records and files as protobuf messages, and back."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from google.protobuf.message import Message

from footfall.core.errors import RunError
from footfall.core.model_file import MAX_MODEL_BYTES
from footfall.core.wire import from_plain, to_plain
from footfall.services.rpc.service_pb2 import Piece

# Well under the 4 MiB that clients accept by default. As a multiple of 3 it needs no padding in
# base64, so the pieces that a JSON client prints can be joined before they are decoded.
PIECE_BYTES = 3 * 2**18


def to_message[M: Message](kind: type[M], record: object) -> M:
    return kind(**to_plain(record))


def from_message[T](kind: type[T], message: Message) -> T:
    return from_plain(kind, _plain(message))


def _plain(value: Any) -> Any:
    """Protobuf's own conversion is several times as slow, and leaves out what is None."""
    if not isinstance(value, Message):
        return value
    plain: dict[str, Any] = {}
    for name, repeated, optional, nested in _layout(value.DESCRIPTOR):
        part = getattr(value, name)
        if name.endswith("_interval"):  # a list cannot be unset
            plain[name] = part[:] or None
        elif isinstance(part, Mapping):
            plain[name] = dict(sorted(part.items()))
        elif repeated:
            plain[name] = list(map(_plain, part)) if nested else part[:]
        elif optional and not value.HasField(name):
            plain[name] = None
        else:
            plain[name] = _plain(part) if nested else part
    return plain


@cache
def _layout(descriptor: Any) -> list[tuple[str, bool, bool, bool]]:
    return [
        (field.name, field.is_repeated, field.has_presence, field.message_type is not None)
        for field in descriptor.fields
    ]


def split(file: bytes) -> Iterator[Piece]:
    digest = hashlib.sha256()
    for start in range(0, len(file), PIECE_BYTES):
        data = file[start : start + PIECE_BYTES]
        digest.update(data)
        yield Piece(data=data)
    yield Piece(sha256=digest.hexdigest())


def assemble(pieces: Iterable[Piece]) -> bytes:
    file, digest, expected = io.BytesIO(), hashlib.sha256(), ""
    for piece in pieces:
        data, expected = piece.data, piece.sha256
        digest.update(data)
        file.write(data)
        if file.tell() > MAX_MODEL_BYTES:
            raise RunError("the download is larger than a model can be")
    if digest.hexdigest() != expected:
        raise RunError("the download is damaged or cut short: its SHA-256 does not match")
    return file.getvalue()
