"""Runs an exported model beside the policy that it came from."""

from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from footfall.core.policy import Policy
from footfall.services.export.layout import OUTPUT, inputs_of

ROWS = 64


def largest_error(exported: bytes, policy: Policy) -> float:
    """In the env's units, on observations that are spread as those in training were."""
    spaces, rng = policy.spaces, np.random.default_rng(0)
    mean, spread = policy.statistics.mean.numpy(), policy.statistics.spread.numpy()
    values = rng.normal(mean, spread, (ROWS, spaces.value_size))
    feed: dict[str, NDArray[Any]] = {}
    flat: list[NDArray[Any]] = []
    drawn: NDArray[Any]
    for each in inputs_of(spaces):
        size, first = each.field.size, each.field.one_hot_from
        drawn, values = np.split(values, [size], axis=1)
        if each.field.image:
            drawn = rng.integers(256, size=(ROWS, size))
        elif first is not None:
            choices = rng.integers(size, size=ROWS)
            drawn = np.arange(size) == choices[:, None]
        flat.append(drawn)
        array = drawn if first is None else first + choices
        feed[each.name] = array.astype(each.dtype).reshape(ROWS, *each.shape)
    expected = spaces.to_env(policy.decide(np.concatenate(flat, axis=1, dtype=np.float32)))
    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
    (actions,) = session.run([OUTPUT], feed)
    return float(np.abs(np.subtract(actions, expected, dtype=np.float64)).max())
