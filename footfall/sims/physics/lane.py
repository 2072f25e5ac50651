"""One thread's share of a batched rollout."""

import copy
import ctypes
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import mujoco
import numpy as np
from mujoco.rollout import Rollout
from numpy.typing import NDArray

from footfall.core.batches import Batch, Values
from footfall.sims import mujoco_warnings
from footfall.sims.physics.writer import Entry, write_row

WHOLE = mujoco.mjtState.mjSTATE_INTEGRATION
_MOVING = int(mujoco.mjtState.mjSTATE_FULLPHYSICS)  # what a rollout starts from, and gives
_INPUTS = int(mujoco.mjtState.mjSTATE_USER)  # controls, then applied forces, mocap bodies and so on
_WARM_START = int(mujoco.mjtState.mjSTATE_WARMSTART)


class Lane:
    """Rewrites one model for each candidate: a copy, with its textures, costs ten steps."""

    def __init__(self, model: Any, substeps: int) -> None:
        self._model, self._substeps = copy.copy(model), substeps
        self._data, self._rollout = mujoco.MjData(model), Rollout()
        self._moving, self._inputs, self._warm_start = (
            columns(model, parts) for parts in (_MOVING, _INPUTS, _WARM_START)
        )

    def run(
        self,
        batch: Batch,
        entries: list[Entry],
        rows: Iterable[int],
        motion: Values,
        stable: NDArray[np.intp],
    ) -> None:
        """Fills in the rows' positions and velocities, and how many of their steps are stable."""
        model, data, substeps = self._model, self._data, self._substeps
        steps, written, warnings = batch.actions.shape[1], b"?", data.warning.number
        inputs = np.empty((steps, substeps, len(self._inputs)))
        path = np.empty((steps * substeps, len(self._moving)))
        sensors = np.empty((steps * substeps, model.nsensordata))
        with mujoco_warnings.ignoring():
            for row in rows:
                if written != (written := batch.parameters[row].tobytes()):
                    write_row(model, data, entries, row)
                state = batch.states[row]
                inputs[:] = state[self._inputs]
                inputs[..., : model.nu] = batch.actions[row, :, None]
                try:
                    self._rollout.rollout(
                        [model],
                        [data],
                        state[None, self._moving],
                        inputs.reshape(1, len(path), -1),
                        control_spec=_INPUTS,
                        skip_checks=True,
                        nstep=len(path),
                        initial_warmstart=state[None, self._warm_start],
                        state=path[None],
                        sensordata=sensors[None],
                    )
                except mujoco.FatalError:  # such as a mass matrix that cannot be factored
                    mujoco.mj_resetData(model, data)
                    continue
                good = len(path)
                if warnings.any():  # MuJoCo has stopped, and repeated the state that it had then
                    good = int((path == path[-1]).all(axis=1).argmax())
                stable[row] = good // substeps
                motion[row] = path[substeps - 1 :: substeps, 1 : 1 + motion.shape[-1]]


def columns(model: Any, parts: int) -> NDArray[np.intp]:
    """Where some of `mjtState`'s parts are in a whole state."""
    bits = [1 << at for at in range(int(mujoco.mjtState.mjNSTATE)) if int(WHOLE) >> at & 1]
    sizes = [mujoco.mj_stateSize(model, bit) for bit in bits]
    return np.flatnonzero(np.repeat(bits, sizes) & parts)


@contextmanager
def untimed() -> Iterator[None]:
    """MuJoCo's Python bindings turn its profiler on, whose clock takes a fifth of a small step.

    `mujoco.set_mjcb_time(None)` is no way to turn it off: it puts that same clock back.
    """
    clock = ctypes.c_void_p.in_dll(_LIBRARY, "mjcb_time")
    own, clock.value = clock.value, None
    try:
        yield
    finally:
        clock.value = own or clock.value  # another thread's batch may have had it off


_LIBRARY = ctypes.CDLL(mujoco._functions.__file__)  # which links MuJoCo's, and so has its symbols
