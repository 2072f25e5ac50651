"""Batched rollouts: parameters, a start state and actions give what `env.step` would."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import gymnasium as gym
import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from footfall.core.batches import Batch, Prediction, Values
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.machine import cores
from footfall.core.physics_config import PhysicsConfig
from footfall.sims import mujoco_warnings, states
from footfall.sims.factory import Env, make_task
from footfall.sims.physics.env import find_physics
from footfall.sims.physics.lane import WHOLE, Lane, untimed
from footfall.sims.physics.rules import rules_of
from footfall.sims.task_sets import task_set

PROBE_STEPS = 3


class Predictor:
    """Builds an env of its own, so it disturbs none. It runs one batch at a time."""

    def __init__(self, config: EnvConfig, threads: int | None = None) -> None:
        """Without `threads`, it has one for each core."""
        if task_set(config):
            raise InputError(f"batched rollouts are for one env, and {config.id} is a set of tasks")
        self._threads, self._lanes = threads or cores(), list[Lane]()
        mujoco_warnings.listen()
        bare = PhysicsConfig(observe=False, observation_noise=0.0).over(config.physics)
        with closing(make_task(replace(config, physics=bare))) as env:
            mujoco_warnings.listen()  # again, in case the env's library took them over
            env.reset(seed=0)
            physics = find_physics(env)
            assert physics is not None
            self.parameters, self._writer = physics.parameters, physics.writer
            self._model, self._start = physics.writer.model, states.mujoco_state(env)
            self._rules = None if config.wrappers or config.tracking else rules_of(env.unwrapped)
            self._probe(env, physics.values, config.id)

    @property
    def observes(self) -> bool:
        """Whether predictions have observations, rewards and terminations."""
        return self._rules is not None

    def states_at(self, positions: ArrayLike, velocities: ArrayLike) -> Values:
        """Start states from measured `qpos` [..., nq] and `qvel` [..., nv].

        The rest is as after a reset, so the solver starts cold: the steps agree to its tolerance.
        """
        nq, nv = self._model.nq, self._model.nv
        if (given := np.shape(positions)[-1:] + np.shape(velocities)[-1:]) != (nq, nv):
            raise InputError(f"the body has {nq} positions and {nv} velocities, not {list(given)}")
        made = np.tile(self._start, (*np.shape(positions)[:-1], 1))
        made[..., 1 : 1 + nq], made[..., 1 + nq : 1 + nq + nv] = positions, velocities
        return made

    def predict(
        self,
        parameters: ArrayLike,
        states: ArrayLike,
        actions: ArrayLike,
        *,
        past_termination: bool = False,
    ) -> Prediction:
        """From parameters [..., P] in their units, states [..., S] and actions [..., T, A].

        The leading axes broadcast: [N, 1, P], [W, S] and [W, T, A] try N candidates on W windows.
        """
        batch, shape = Batch.of(parameters, states, actions, past_termination)
        return self.run(batch).shaped(shape)

    def run(self, batch: Batch) -> Prediction:
        self._check(batch)
        nq, steps = self._model.nq, np.arange(batch.actions.shape[1])
        motion, stable = self._simulate(batch)
        valid = steps < stable[:, None]
        motion[~valid] = 0
        positions, velocities = motion[..., :nq], motion[..., nq:]
        if not self._rules:
            return Prediction(valid, ~valid.all(axis=1), positions, velocities)
        path = np.concatenate([batch.states[:, None, 1 : 1 + nq], positions], axis=1)
        with np.errstate(all="ignore"):  # of rows that are masked
            outcome = self._rules(path, velocities, batch.actions)
        ended = outcome[2] & valid & (not batch.past_termination)
        counts = ended.cumsum(axis=1) == ended  # up to the first termination, and that step too
        unstable = (counts & ~valid).any(axis=1)
        valid &= counts
        for array in motion, *outcome:
            array[~valid] = 0
        return Prediction(valid, unstable, positions, velocities, *outcome)

    def _simulate(self, batch: Batch) -> tuple[Values, NDArray[np.intp]]:
        model, threads = self._model, min(self._threads, len(batch))
        while len(self._lanes) < threads:
            self._lanes.append(Lane(model, self._substeps))
        motion = np.zeros((*batch.actions.shape[:2], model.nq + model.nv))
        stable = np.zeros(len(batch), np.intp)
        entries = self._writer.entries(batch.parameters)
        rows = iter(range(len(batch)))  # each thread takes the next, for some rows cost more
        with untimed(), ThreadPoolExecutor(threads) as pool:
            others = [
                pool.submit(lane.run, batch, entries, rows, motion, stable)
                for lane in self._lanes[1:threads]
            ]
            try:
                self._lanes[0].run(batch, entries, rows, motion, stable)
            finally:
                for _ in rows:  # so that Ctrl-C need not wait for them all
                    pass
        for other in others:
            other.result()
        return motion, stable

    def _check(self, batch: Batch) -> None:
        self.parameters.checked(batch.parameters)
        if batch.states.shape[1] != (size := mujoco.mj_stateSize(self._model, WHOLE)):
            raise InputError(f"the body's state has {size} values, not {batch.states.shape[1]}")
        if batch.actions.shape[2] != (size := self._model.nu):
            raise InputError(f"the body has {size} actuators, not {batch.actions.shape[2]}")

    def _probe(self, env: Env, values: Values, name: str) -> None:
        """Learns how long the env's step is, and checks that it is MuJoCo's alone."""
        refusal = InputError(
            f"{name} has no batched rollouts: its step does more than hand the action to MuJoCo "
            "as its controls (so may a wrapper, or env.tracking's noise and offsets)"
        )
        space, model = env.action_space, self._model
        if not (isinstance(space, gym.spaces.Box) and space.shape == (model.nu,)):
            raise refusal
        space.seed(0)
        actions, reached = [], []
        with mujoco_warnings.ignoring():
            for _ in range(PROBE_STEPS):
                actions.append(space.sample())
                is_over = any(env.step(actions[-1].copy())[2:4])
                reached.append(states.mujoco_state(env))
                if is_over:
                    break
        self._substeps = max(1, round((reached[0][0] - self._start[0]) / model.opt.timestep))
        motion, _ = self._simulate(Batch.of(values, self._start, actions, True)[0])
        if not np.allclose(motion[0], np.array(reached)[:, 1 : 1 + motion.shape[-1]], 1e-9, 1e-9):
            raise refusal
