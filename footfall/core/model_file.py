"""A model is one safetensors file: the policy's tensors, and a header that describes them.

A checkpoint is a model file with more tensors and a second header.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.files import write_atomically
from footfall.core.imports import without_collections
from footfall.core.recipe import AlgorithmConfig
from footfall.core.scores import Scores
from footfall.core.spaces import Spaces
from footfall.core.wire import from_plain, to_json

if TYPE_CHECKING:
    from footfall.core.policy import Policy

MODEL_FORMAT = 1
MAX_MODEL_BYTES = 2**31
MAX_NETWORK_BYTES = 2**14  # of the header's algorithm settings, which bounds the number of layers
_HEADER = "footfall"
_SHIPPED = Path(__file__).parents[1] / "models"
_POLICY = "model."
CHECKSUM = "checksum"  # in the metadata: the CRC-32 of all the file but this key and its digits
_SEAL, _DIGITS = f'"{CHECKSUM}":"'.encode(), 8

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Origin:
    run: str = ""
    checkpoint: str = ""
    stage: int = 0
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    note: str = ""  # what it started from, or where outside weights came from


@dataclass(frozen=True)
class Header:
    env: EnvConfig
    spaces: Spaces
    algorithm: AlgorithmConfig
    origin: Origin = Origin()
    scores: Scores | None = None
    format: int = MODEL_FORMAT
    sources: dict[str, str] = field(default_factory=dict)  # hashes of the files behind the scores


@dataclass(frozen=True)
class Model:
    """A model file's content. Only `policy` needs torch."""

    header: Header
    weights: Arrays

    @classmethod
    def of(cls, policy: Policy, env: EnvConfig, origin: Origin = Origin()) -> Model:
        weights = {name: value.cpu().numpy().copy() for name, value in policy.state_dict().items()}
        return cls(Header(env, policy.spaces, policy.config, origin), weights)

    @classmethod
    def read(cls, path: Path) -> Model:
        """The model in a model file or a checkpoint, or one that footfall ships."""
        path = locate(path)
        try:
            if path.stat().st_size > MAX_MODEL_BYTES:
                raise InputError(f"{path} is larger than a model can be (2 GiB)")
            with safetensors.safe_open(path, "numpy") as file:
                _parse_header(file.metadata() or {}, str(path))  # a foreign file is not read
            return cls.decode(path.read_bytes(), str(path))
        except OSError as error:
            reason = "it is a directory" if path.is_dir() else error.strerror or error
            raise InputError(f"cannot read the model {path}: {reason}") from error
        except (safetensors.SafetensorError, TypeError) as error:
            raise InputError(f"{path} is cut short, or is no model file ({error})") from error

    @classmethod
    def decode(cls, data: bytes, source: str = "the model received") -> Model:
        try:
            tensors = safetensors.numpy.load(data)
        except (safetensors.SafetensorError, KeyError) as error:  # the second: a foreign dtype
            raise InputError(f"{source} is damaged ({error})") from error
        metadata = metadata_of(data)
        header = _parse_header(metadata, source)
        if CHECKSUM in metadata and not is_sealed(data):
            raise InputError(f"{source} is damaged: its checksum does not match")
        weights = {n.removeprefix(_POLICY): a for n, a in tensors.items() if n.startswith(_POLICY)}
        return cls(header, weights)

    def encode(self, tensors: Arrays | None = None, **metadata: str) -> bytes:
        """The file's bytes; a checkpoint adds its own `tensors` and `metadata`."""
        weights = {_POLICY + name: array for name, array in self.weights.items()}
        header = {_HEADER: to_json(self.header).decode(), CHECKSUM: "0" * _DIGITS}
        data = safetensors.numpy.save({**weights, **(tensors or {})}, header | metadata)
        at, view = data.index(_SEAL) + len(_SEAL), memoryview(data)
        return b"".join([view[:at], _checksum(view, at), view[at + _DIGITS :]])

    def write(self, path: Path) -> None:
        write_atomically(path, self.encode())

    def with_header(self, **changes: Any) -> Model:
        return Model(replace(self.header, **changes), self.weights)

    def without_critics(self) -> Model:
        """What actors need. An ensemble's critics are most of its size, and serve only to vote."""
        kept = {name: each for name, each in self.weights.items() if not name.startswith("critic.")}
        return Model(self.header, kept)

    def policy(self) -> Policy:
        with without_collections():
            import torch

            from footfall.core.policy import Policy

        try:
            with torch.device("meta"):  # checks the header's sizes before memory is spent on them
                expected = Policy(self.header.spaces, self.header.algorithm).state_dict()
        except (RuntimeError, TypeError, OverflowError) as error:
            raise InputError("the model's header describes a network that cannot exist") from error
        shapes = {name: array.shape for name, array in self.weights.items()}
        if shapes != {name: tuple(value.shape) for name, value in expected.items()}:
            raise InputError("the model's tensors do not fit the network that its header describes")
        if not all(np.isfinite(array).all() for array in self.weights.values()):
            raise InputError("the model's weights are not finite")
        policy = Policy(self.header.spaces, self.header.algorithm)
        self.load_into(policy)
        return policy

    def exact_policy(self) -> Policy:
        """The policy as it is scored and handed to users.

        It computes in float64, so that its float32 actions do not depend on the batch size or the
        processor. In a chaotic simulator, one differing bit would give another return.
        """
        return self.policy().double().requires_grad_(False)

    def load_into(self, policy: Policy) -> None:
        import torch

        policy.load_state_dict({name: torch.tensor(array) for name, array in self.weights.items()})


def locate(path: Path) -> Path:
    """A shipped model's name stands for its file, unless a file of the user's has that name."""
    shipped = {Path(file.stem): file for file in _SHIPPED.glob("*.safetensors")}
    return shipped[path] if path in shipped and not path.is_file() else path


def is_sealed(data: bytes) -> bool:
    """Whether a file has a checksum, and matches it."""
    at = data.find(_SEAL) + len(_SEAL)
    return at >= len(_SEAL) and data[at : at + _DIGITS] == _checksum(memoryview(data), at)


def _checksum(data: memoryview, at: int) -> bytes:
    return b"%08x" % zlib.crc32(data[at + _DIGITS :], zlib.crc32(data[: at - len(_SEAL)]))


def metadata_of(data: bytes) -> dict[str, str]:
    """safetensors reads metadata from files only. It follows an 8-byte length, as JSON."""
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__") or {}


def _parse_header(metadata: Mapping[str, str], source: str) -> Header:
    try:
        plain = json.loads(metadata[_HEADER])
        if plain["format"] > MODEL_FORMAT:
            raise InputError(f"{source} has model format {plain['format']}: upgrade footfall")
        if len(json.dumps(plain["algorithm"])) > MAX_NETWORK_BYTES:
            raise InputError(f"{source} describes more layers than a model can have")
        return from_plain(Header, plain)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{source} is a safetensors file, but no footfall model") from error
