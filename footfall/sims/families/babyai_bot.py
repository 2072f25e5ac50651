"""BabyAI's bot, as a teacher of a learner that may ignore it.

The bot's own way to cope is to undo each stray action. It raises when a box is opened, can plan for
ever, and loses track of what is done. So after any other action than the one advised, a new bot
plans what is left of the mission, and keeps only the old one's memory of what has been seen.
"""

from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.world_object import Wall
from minigrid.envs.babyai.core import verifier
from minigrid.utils import baby_ai_bot
from minigrid.utils.baby_ai_bot import DropSubgoal, GoNextToSubgoal

from footfall.core.errors import InputError

MOST_SEARCHES = 200  # for one action; a plan that can be carried out takes a few dozen at most


class Expert:
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env = env
        self._level: Any = env.unwrapped
        if not hasattr(self._level, "gen_mission"):
            raise InputError(
                "the bot knows only BabyAI's levels: "
                "name a model file or a module:function as the teacher"
            )

    def begin(self) -> None:
        self._level = self._env.unwrapped  # among several tasks, this episode's
        self._bot = _Bot(self._level)
        self._step: int | None = None
        self._advice = int(Actions.done)

    def advise(self, observation: Any) -> int:
        """`done`, which does nothing, where the mission is over or can no longer be fulfilled."""
        step = self._level.step_count
        if step != self._step:
            taken = self._env.get_wrapper_attr("last_action")
            followed = step - 1 == self._step and taken == self._advice
            self._advice = next(self._suggestions(followed), int(Actions.done))
            self._step = step
        return self._advice

    def _suggestions(self, followed: bool) -> Iterator[int]:
        if followed:
            yield from self._bot.suggest()
        for put_down in (False, True) if self._level.carrying else (False,):
            self._bot = _Bot(self._level, self._bot.vis_mask)
            yield from self._bot.suggest(put_down=put_down)


class _Bot(baby_ai_bot.BabyAIBot):  # type: ignore[misc]
    """Starts from wherever the agent has got to."""

    def __init__(self, level: Any, seen: Any = None) -> None:
        self._destinations: list[Any] = []  # the descriptions in "go to" clauses
        super().__init__(level)
        self._is_new = True
        if seen is not None:
            self.vis_mask = seen
            self._process_obs()
            self._forget_what_is_shut_off()
        puts = len(self.stack) >= 4 and self.stack[-3].reason == "PutNext"
        if puts and level.carrying in self.stack[-1].datum.obj_set:
            del self.stack[-2:]  # going to it, and picking it up

    def suggest(self, *, put_down: bool = False) -> Iterator[int]:
        """The next action, if the plan has one. `put_down` frees the agent's hands first."""
        self.bfs_counter = 0
        # The bot has no error of its own for a plan that does not fit the world.
        with suppress(AssertionError, TypeError, _StuckError):
            if put_down:
                self.stack += [DropSubgoal(self), GoNextToSubgoal(self, self._find_drop_pos())]
            if self._is_new:  # `replan` begins by ticking off the subgoal on top
                self.stack.append(_Nothing(self))
                self._is_new = False
            if (action := self.replan()) != Actions.done:
                yield int(action)

    def _process_instr(self, instr: Any) -> None:
        if isinstance(instr, verifier.SeqInstr):
            parts = [(instr.instr_a, instr.a_done), (instr.instr_b, instr.b_done)]
            for part, state in parts if isinstance(instr, verifier.AfterInstr) else parts[::-1]:
                if state != "success":
                    self._process_instr(part)
        else:
            super()._process_instr(instr)
            if isinstance(instr, verifier.GoToInstr):
                self._destinations.append(instr.desc)

    def _forget_what_is_shut_off(self) -> None:
        """The bot plans through a closed door only to explore, as it never closes one itself."""
        start = (*self.mission.agent_pos, *self.mission.dir_vec)
        *_, reached = self._breadth_first_search([start], lambda *_: False, ignore_blockers=True)
        for place in map(tuple, np.argwhere(self.vis_mask)):
            if place not in reached and not isinstance(self.mission.grid.get(*place), Wall):
                self.vis_mask[place] = False

    def _find_obj_pos(self, obj_desc: Any, adjacent: bool = False) -> Any:
        """A description's positions are stale once one of its objects is taken or opened."""
        if obj_desc in self._destinations:  # the level rewards those positions, stale or not
            places = obj_desc.obj_poss
            objects = [obj_desc] * len(places)
        else:
            grid = self.mission.grid
            indices = [index for index, cell in enumerate(grid.grid) if cell in obj_desc.obj_set]
            places = sorted((index % grid.width, index // grid.width) for index in indices)
            objects = [grid.get(*place) for place in places]
        return super()._find_obj_pos(SimpleNamespace(obj_set=objects, obj_poss=places), adjacent)

    def _shortest_path(self, *arguments: Any, **options: Any) -> Any:
        if self.bfs_counter > MOST_SEARCHES:
            raise _StuckError
        return super()._shortest_path(*arguments, **options)


class _Nothing(baby_ai_bot.Subgoal):  # type: ignore[misc]
    def is_exploratory(self) -> bool:
        return True


class _StuckError(Exception):
    pass
