"""Draws an env's frames, with or without a display."""

import ctypes.util
import math
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from footfall.core.errors import InputError
from footfall.core.rollouts import Pixels
from footfall.sims.factory import Env
from footfall.sims.simulator import BadOutputError
from footfall.sims.states import physics_of

MOST_FPS = 30
USUAL_STEP_RATE = 30  # a second, for an env that does not say


def choose_opengl() -> None:
    """Unless told otherwise, MuJoCo draws through a window, and a server has none."""
    if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
        for library in ("EGL", "OSMesa"):
            if ctypes.util.find_library(library):
                os.environ["MUJOCO_GL"] = library.lower()
                return


def pace(step_rate: float, speed: float) -> tuple[int, float]:
    """The steps from one frame to the next, and the frames a second, to play at `speed`.

    Frames are a whole number of steps apart, so that motion is even.
    """
    if not 0.01 <= speed <= 100:
        raise InputError(f"a video's speed must be from 0.01 to 100, not {speed}")
    stride = math.ceil(round(step_rate * speed / MOST_FPS, 6)) or 1
    return stride, step_rate * speed / stride


def side_by_side(*views: tuple[Pixels, str]) -> Pixels:
    """Frames in a row, at the height of the first, each under its caption."""
    height, bar = len(views[0][0]), 28
    panels = []
    for pixels, caption in views:
        width = round(pixels.shape[1] * height / len(pixels))
        panel = Image.new("RGB", (max(width, 320) + 4, height + bar))
        panel.paste(
            Image.fromarray(pixels).resize((width, height)), ((panel.width - width) // 2, bar)
        )
        ImageDraw.Draw(panel).text((8, 5), caption, "white", font_size=16)
        panels.append(np.asarray(panel))
    return np.hstack(panels)


class Camera:
    def __init__(self, env: Env, *, plain: bool) -> None:
        """`plain` leaves out effects that make software rendering six times as slow.

        It changes what the env itself draws, so it is not for one whose policy sees pictures.
        """
        self._env = env
        self._plain = plain
        self._view = _View(env, plain)
        self._views = {id(env.unwrapped): self._view}  # a multi-task env has one for each task

    @property
    def step_rate(self) -> float:
        return float(self._env.metadata.get("render_fps") or USUAL_STEP_RATE)

    def shoot(self) -> Pixels:
        if (key := id(self._env.unwrapped)) not in self._views:
            self._views[key] = _View(self._env, self._plain)
        if self._view is not self._views[key]:
            self._view.close()
            self._view = self._views[key]
        with self._view.set():
            pixels = np.array(self._env.render(), order="C")
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
            raise BadOutputError("its render() gives no uint8 array of [height, width, 3]")
        return pixels

    def close(self) -> None:
        self._view.close()


class _View:
    """How one simulator is drawn."""

    def __init__(self, env: Env, plain: bool) -> None:
        self._renderer: Any = getattr(env.unwrapped, "mujoco_renderer", None)
        self._stage: _Stage | None = None
        if plain and (physics := physics_of(env)):
            model = physics[0]
            model.vis.quality.offsamples = 0
            model.light_castshadow[:] = 0
            model.mat_reflectance[:] = 0
            self._stage = self._renderer and _Stage(self._renderer)

    def set(self) -> AbstractContextManager[None]:
        self._take_context()
        return self._stage.set() if self._stage else nullcontext()

    def close(self) -> None:
        """Left to the garbage collector, buffers would be deleted in another env's context.

        The next frame makes a new viewer.
        """
        if viewer := self._take_context():
            viewer.con.free()
            viewer.free()  # its `close` would end GLFW for other envs too
            self._renderer.viewer = None
            self._renderer._viewers.clear()

    def _take_context(self) -> Any:
        """Gymnasium assumes that no other env draws in this process."""
        if viewer := self._renderer and self._renderer.viewer:
            viewer.make_context_current()
        return viewer


class _Stage:
    """Keeps a travelling body in view of Gymnasium's renderer, with a floor under it."""

    def __init__(self, renderer: Any) -> None:
        import mujoco

        self._renderer, model = renderer, renderer.model
        kinds = mujoco.mjtJoint
        slides = (model.jnt_type == kinds.mjJNT_SLIDE) & ~model.jnt_limited.astype(bool)
        loose = model.jnt_bodyid[(model.jnt_type == kinds.mjJNT_FREE) | slides]
        motors = model.actuator_trnid[model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT, 0]
        # An object that an arm pushes is loose too, but has no motor.
        travellers = np.intersect1d(loose, model.body_rootid[model.jnt_bodyid[motors]])
        travellers = travellers if len(motors) else loose  # tendons or thrusters drive it
        self._body = int(travellers[0]) if len(travellers) else None
        planes = (model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE) & model.geom_size[:, :2].all(1)
        self._floors = np.flatnonzero(planes)[: len(travellers) and 1]
        for floor in self._floors:
            material = model.geom_matid[floor]
            if material >= 0 and not model.mat_texuniform[material]:  # the pattern keeps its scale
                model.mat_texrepeat[material] /= model.geom_size[floor, :2]

    @contextmanager
    def set(self) -> Iterator[None]:
        """A plane is drawn without end if it has no size. Rays read the size, so it is put back."""
        import mujoco

        renderer, sizes = self._renderer, self._renderer.model.geom_size
        own = sizes[self._floors]
        sizes[self._floors, :2] = 0
        try:
            if self._body is not None:
                if renderer.viewer is None:
                    renderer.render("rgb_array")  # makes it
                renderer.viewer.scn.flags[mujoco.mjtRndFlag.mjRND_HAZE] = 0  # a line on the horizon
                # This counts only where the model has no tracking camera of its own.
                renderer.viewer.cam.lookat[:] = renderer.data.subtree_com[self._body]
            yield
        finally:
            sizes[self._floors] = own
