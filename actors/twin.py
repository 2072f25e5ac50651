"""A second env that is given another's actions, open-loop, and compared with it at each step."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from footfall.actors.watched import WatchedSimulator
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.rollouts import Pixels, Replay, Rollout
from footfall.core.scores import Episode
from footfall.core.spaces import Spaces
from footfall.sims import states
from footfall.sims.factory import Env
from footfall.sims.task import spaces_of
from footfall.sims.tracking.stand_in import make_replay


class _Second(WatchedSimulator):
    original: EnvConfig

    def _unwatched(self, **options: Any) -> Env:
        if self._config.tracking:
            return make_replay(self._config, self.original, **options)
        return super()._unwatched(**options)


class Twin:
    def __init__(
        self, first: WatchedSimulator, config: EnvConfig, spaces: Spaces, sources: Mapping[str, str]
    ) -> None:
        self._first = first
        rollout = first.rollout
        assert rollout.replay is not None
        self._name, self._part_at = rollout.replay.id, rollout.part_at
        with closing(make_replay(rollout.replay, config)) as env:
            own = spaces_of(env)
        if (own.action_shape, own.discrete) != (spaces.action_shape, spaces.discrete):
            difference = replace(spaces, fields=own.fields).difference(own)
            raise InputError(f"{self._name} cannot replay the actions: {difference}")
        # Keeping a state restarts OpenSim's integrator, so both must do it, or neither.
        alike = Rollout(
            past_termination=rollout.past_termination, keep=rollout.keep, speed=rollout.speed
        )
        self._second = _Second(rollout.replay, own, alike, sources)
        self._second.original = config

    def begin(self, seed: int) -> None:
        """The seed gives both the same goal. Where it fits, the first's state is copied too."""
        self._second.start = states.save(self._first.build())
        self._second.reset(seed)
        ours, theirs = (states.positions(each.build()) for each in (self._first, self._second))
        self._compared: Literal["positions", "observations"] = "positions"
        if ours is None or theirs is None or ours.shape != theirs.shape:
            self._compared = "observations"
            if self._first.moment.flat.shape != self._second.moment.flat.shape:
                raise InputError(
                    f"a replay in {self._name} cannot be compared: its joints and its "
                    "observations both differ in number"
                )
        self._steps = 0
        self._fault: Episode | None = None
        self._picture: Pixels | None = None  # its latest, once it has ended
        self._start_gap = self._largest_gap = self._gap()
        self._parted_at = 0 if self._start_gap > self._part_at else None

    def follow(self, action: Any) -> None:
        self._steps += 1
        parted = True
        if self._second.running:
            try:
                moment = self._first.moment
                parted = self._second.step(action)[2] != moment.terminated
                self._largest_gap = max(self._largest_gap, self._gap())
                parted |= self._largest_gap > self._part_at
            except Exception as error:
                self._fault = self._second.abandon(error)
        if parted and self._parted_at is None:
            self._parted_at = self._steps

    def view(self) -> tuple[Pixels, str]:
        """Its frame and a caption. It stands still once its episode has ended."""
        if self._second.camera:
            self._picture = self._second.shoot()
        assert self._picture is not None
        caption = "replay" if self._second.running or self._first.moment.last else "replay, ended"
        if self._parted_at is not None:
            caption += f": parted after {self._parted_at} steps"
        return self._picture, caption

    def replay(self) -> Replay:
        whole = vars(self._fault or self._second.episode())
        episode = Episode(**{name: whole[name] for name in Episode.__dataclass_fields__})
        return Replay(episode, self._compared, self._parted_at, self._start_gap, self._largest_gap)

    def close(self) -> None:
        self._second.close()

    def _gap(self) -> float:
        ours, theirs = (
            states.positions(each.build()) if self._compared == "positions" else each.moment.flat
            for each in (self._first, self._second)
        )
        assert ours is not None
        assert theirs is not None
        return float(np.abs(ours - theirs).max(initial=0))
