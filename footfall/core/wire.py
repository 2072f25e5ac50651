"""Records as bytes: JSON for notices, safetensors for chunks. Nothing is pickled."""

import hashlib
import json
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pydantic_core
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError

from footfall.core.evaluation_config import EvaluationConfig
from footfall.core.hub import Hub
from footfall.core.records import MAX_REWARD, Chunk, Label, Transitions
from footfall.core.reports import Task
from footfall.core.spaces import Spaces

WIRE_FORMAT = 1
WEIGHTS = f"v{WIRE_FORMAT}:weights"  # the topic of the newest policy, as a model file

log = logging.getLogger(__name__)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(record: object) -> bytes:
    # An env's arguments may hold infinities, which would otherwise become nulls.
    return pydantic_core.to_json(record, inf_nan_mode="constants")


def to_plain(record: object) -> Any:
    """A record as the dicts, lists and scalars of JSON."""
    return json.loads(to_json(record))


def from_json[T](kind: type[T], text: bytes | str) -> T:
    record: T = _adapter(kind).validate_json(text)
    return record


def from_plain[T](kind: type[T], plain: object) -> T:
    record: T = _adapter(kind).validate_python(plain)
    return record


def fingerprint(task: Task) -> str:
    """Equal for two tasks whose transitions may share a replay."""
    return _digest(task.envs, task.sources)


def scoring_fingerprint(config: EvaluationConfig) -> str:
    """Equal for settings that give the same scores."""
    return _digest(config.seed, config.episodes, config.episodes_per_task, config.env)


def _digest(*records: object) -> str:
    text = json.dumps(to_plain(records), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Topic[T]:
    """The hub's notice of one kind of record."""

    hub: Hub
    kind: type[T]

    @property
    def _name(self) -> str:
        return f"v{WIRE_FORMAT}:{self.kind.__name__}"

    def post(self, record: T) -> None:
        self.hub.post(self._name, to_json(record))

    def repeat(self, record: T, stop: threading.Event) -> None:
        """Keep a notice from lapsing, until `stop`."""
        while not stop.wait(1):
            self.post(record)

    def read(self) -> T | None:
        notice = self.hub.read(self._name)
        try:
            return None if notice is None else from_json(self.kind, notice)
        except ValidationError:
            log.warning("ignored a malformed %s in the hub", self.kind.__name__)
            return None


class MalformedChunkError(ValueError):
    pass


_LABEL = f"label_v{WIRE_FORMAT}"


def encode_chunk(chunk: Chunk) -> bytes:
    label = np.frombuffer(to_json(chunk.label), np.uint8)
    log_prob = {} if chunk.log_prob is None else {"log_prob": chunk.log_prob}
    return safetensors.numpy.save({_LABEL: label, **vars(chunk.transitions), **log_prob})


def decode_chunk(data: bytes, spaces: Spaces, *, needs_log_prob: bool = False) -> Chunk:
    """The chunk in `data`, if it is whole, finite and of the right shapes."""
    try:
        arrays = safetensors.numpy.load(data)
        label = from_json(Label, arrays.pop(_LABEL).tobytes())
        transitions = Transitions(**{k: v for k, v in arrays.items() if k != "log_prob"})
        rows = len(transitions)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise MalformedChunkError(f"it is no chunk of wire format {WIRE_FORMAT}") from error
    observations = (
        (np.uint8, (rows, spaces.packed_bytes))
        if spaces.images
        else (np.float32, (rows, spaces.observation_size))
    )
    layout = {
        "episode": (np.int64, (rows,)),
        "observation": observations,
        "action": (np.float32, (rows, spaces.action_size)),
        "reward": (np.float32, (rows,)),
        "next_observation": observations,
        "terminated": (np.bool_, (rows,)),
        "log_prob": (np.float32, (rows,)),
    }
    if needs_log_prob and "log_prob" not in arrays:
        raise MalformedChunkError("it has no log-probabilities")
    for name, array in arrays.items():
        dtype, shape = layout[name]
        if array.dtype != dtype or array.shape != shape or not rows:
            raise MalformedChunkError(f"its {name} is {array.dtype}{list(array.shape)}")
        values = spaces.unpack(array)[0] if name.endswith("observation") else array
        if not np.isfinite(values).all():
            raise MalformedChunkError(f"its {name} is not finite")
    if (
        spaces.discrete
        and ((transitions.action < 0) | (transitions.action >= spaces.choices)).any()
    ):
        raise MalformedChunkError("its action is none of the env's choices")
    if np.abs(transitions.reward).max() > MAX_REWARD:
        raise MalformedChunkError(f"its reward is beyond {MAX_REWARD:g}")
    return Chunk(label, transitions, arrays.get("log_prob"))
