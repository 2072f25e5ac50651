"""The body whose parameters are sought: its sensors, and its simulation under candidates."""

from collections.abc import Callable, Mapping

import numpy as np

from footfall.core.batches import Batch, Prediction
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError
from footfall.evaluator.identification.cem import Array
from footfall.sims import states
from footfall.sims.factory import Env
from footfall.sims.physics.batched import Predictor
from footfall.sims.physics.env import find_physics


class Plant:
    """It only reads `env`, which was made from `config`, and simulates a copy."""

    def __init__(self, env: Env, config: EnvConfig, threads: int | None = None) -> None:
        physics = find_physics(env)
        if physics is None or not (physics.parameters.high > physics.parameters.low).any():
            raise InputError(
                f"{config.id} has no physical parameters with ranges to identify: name some, as in "
                "--set 'env.physics.parameters.mass={range: [0.5, 2], factor: true}'"
            )
        self.env, self.parameters, self.model = env, physics.parameters, physics.writer.model
        self.observed = physics.columns(env) is not None
        self.sigma = physics.config.observation_noise or 0.0
        self.run: Callable[[Batch], Prediction] = Predictor(config, threads).run

    def state(self) -> Array:
        return states.mujoco_state(self.env)

    def noise(self, rows: int, rng: np.random.Generator) -> Array:
        """Of the sensors for positions and velocities: as much as in the env's observation."""
        return rng.normal(0, self.sigma, (rows, self.model.nq + self.model.nv))

    def guess(self, given: Mapping[str, float]) -> Array:
        """Scaled."""
        parameters = self.parameters
        middle = parameters.unscale(np.full(len(parameters), 0.5))
        return parameters.scale(parameters.updated(middle, given)).clip(0, 1)

    def predict(self, scaled: Array, starts: Array, actions: Array) -> Array:
        """A `Predict`. A fall ends no simulation: the data say which steps count."""
        result = self.run(Batch(self.parameters.unscale(scaled), starts, actions, True))
        if result.faults:
            raise RunError(result.faults[0])
        motion = np.concatenate([result.positions, result.velocities], axis=-1)
        return np.where(result.valid[..., None], motion, np.nan)
