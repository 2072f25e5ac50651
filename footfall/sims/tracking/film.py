"""Draws the reference at the step that a tracking env has reached."""

from footfall.core.env_config import EnvConfig
from footfall.core.rollouts import Pixels
from footfall.sims.factory import Env, make
from footfall.sims.rendering import Camera


class ReferenceFilm:
    """Poses a second simulator. Restoring the first would change its episode's course."""

    def __init__(self, config: EnvConfig, *, plain: bool) -> None:
        self._env = make(config, render_mode="rgb_array")
        self._env.reset(seed=0)
        self._camera = Camera(self._env, plain=plain)

    def views(self, filmed: Env, pixels: Pixels) -> list[tuple[Pixels, str]]:
        """`filmed`'s own frame and the reference's, with their captions."""
        step = filmed.get_wrapper_attr("reference_step")
        reference = self._env.get_wrapper_attr("reference")
        self._env.get_wrapper_attr("body").restore(reference.states[step])
        caption = f"reference: step {step} of {len(reference)}"
        return [(pixels, f"policy: step {step}"), (self._camera.shoot(), caption)]

    def close(self) -> None:
        self._camera.close()
        self._env.close()  # type: ignore[no-untyped-call]
