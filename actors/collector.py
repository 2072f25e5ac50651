"""Streams transitions to the hub, as far as the learner's orders allow."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count

import numpy as np

from footfall.actors.experts import Experts
from footfall.actors.outbox import Outbox
from footfall.actors.shift import SHIFT_SECONDS, Shift
from footfall.actors.stepping import (
    WATCHED,
    Manner,
    Stepper,
    random_actions,
    random_seeds,
    training_seeds,
)
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.exploration import Explorer
from footfall.core.hub import Hub
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.records import Broadcast, Transitions
from footfall.core.spaces import Floats
from footfall.core.wire import WEIGHTS, Topic

CHUNK_STEPS = 1024
CHUNK_BYTES = 4 * 2**20
PAUSE_SECONDS = 0.04
HEED_SECONDS = 0.15  # between two looks at the orders, where stages may last seconds
READS_A_SECOND = 500  # of orders, and so of weights, by all actors together


class Collector:
    def __init__(
        self,
        hub: Hub,
        envs: Sequence[EnvConfig],
        seed: int,
        index: int,
        task: str = "",
        threads: int = 1,
        sources: Mapping[str, str] | None = None,
        life: str = "",
        manner: Manner = WATCHED,
    ) -> None:
        """Without a `life` it draws one, so that no two actors share their episodes."""
        self._manner = manner
        self._sources = sources
        self._task = task
        self._hub = hub
        self._envs = envs
        self._index = index
        self._threads = threads
        self._broadcasts = Topic(hub, Broadcast)
        self._orders: Broadcast | None = None
        self._next_read = 0.0
        self._outbox = Outbox(hub, life)
        self._episode_numbers = count()
        self._rng = np.random.default_rng([seed, int(self._outbox.life, 16)])
        self._stepper: Stepper | None = None
        self._layout: tuple[str, int, int] | None = None
        self._start: tuple[int, float] | None = None  # the reset step and the share of revisits
        self._policy_version = -1
        self._drained = False
        self._task_weights: dict[str, float] = {}  # the latest orders'
        self._policy: Policy  # these come with the first weights
        self._explorer: Explorer
        self._experts: Experts
        self._seeds: Iterator[int]

    @property
    def has_stepped(self) -> bool:
        return self._stepper is not None

    def work(self, *, leaving: bool, retiring: bool) -> Shift:
        """One shift. When `leaving` it takes no more steps; when `retiring`, begins no episode."""
        shift = Shift()
        deadline = time.monotonic() + SHIFT_SECONDS
        while (now := time.monotonic()) < deadline:
            orders = self._read_orders()
            retired = retiring and not (self._stepper and self._stepper.running)
            stopped = leaving or retired or (orders is not None and orders.phase != "training")
            shift.drained = stopped and self._outbox.empty
            shift.spent = retired and shift.drained
            was_drained, self._drained = self._drained, shift.drained
            if shift.drained and not was_drained:
                break
            allowed = orders.allowance - self._outbox.unreceived_steps if orders else 0
            if orders and not stopped and allowed > 0 and (stepper := self._follow(orders)):
                seeds = iter(()) if retiring else self._seeds
                ends = (
                    min(deadline, time.monotonic() + HEED_SECONDS) if orders.backward else deadline
                )
                self._make_chunk(stepper, orders, seeds, allowed, partial(_is_past, ends), shift)
                shift.stepping_seconds += time.monotonic() - now
            else:
                time.sleep(PAUSE_SECONDS)
                shift.waiting_seconds += time.monotonic() - now
        shift.usual_seconds = self._stepper.usual_seconds if self._stepper else 0.0
        return shift

    def take_turn(self, orders: Broadcast, is_recalled: Callable[[], bool]) -> Shift:
        """One chunk within the allowance, however slow, for a learner in this process."""
        shift, started = Shift(), time.monotonic()
        self._weigh_tasks(orders)
        if orders.allowance > 0 and (stepper := self._follow(orders)):
            self._make_chunk(stepper, orders, self._seeds, orders.allowance, is_recalled, shift)
            self._outbox.forget()
        shift.stepping_seconds = time.monotonic() - started
        return shift

    def close(self) -> None:
        if self._stepper:
            self._stepper.close()

    def _weigh_tasks(self, orders: Broadcast) -> None:
        self._task_weights.clear()
        self._task_weights.update(orders.task_weights)

    def _read_orders(self) -> Broadcast | None:
        """Older orders are safe to follow: the allowance counts what they have not received."""
        if time.monotonic() >= self._next_read:
            self._orders = orders = self._broadcasts.read()
            if orders:
                self._outbox.acknowledge(orders)
                self._weigh_tasks(orders)
                self._next_read = time.monotonic() + orders.actors / READS_A_SECOND
        return self._orders

    def _follow(self, orders: Broadcast) -> Stepper | None:
        """Simulators and weights as ordered; none without weights, or for another task."""
        if orders.task != self._task:
            return None
        backward = orders.backward  # whose stages all play on the same simulators
        stage = 0 if backward else orders.stage
        layout = (orders.run, stage, orders.envs)
        is_stale = layout != self._layout or orders.policy_version != self._policy_version
        if is_stale and not self._load(orders, layout, self._envs[stage]):
            return None
        assert self._stepper is not None
        if backward and (start := (backward.start.reset_step, backward.revisit)) != self._start:
            self._stepper.restage(self._stepper.env.starting_at(start[0]), start[1])
            self._start = start
        return self._stepper

    def _load(self, orders: Broadcast, layout: tuple[str, int, int], env: EnvConfig) -> bool:
        try:
            model = Model.decode(self._hub.read(WEIGHTS) or b"")
        except InputError:  # the learner repeats them
            return False
        if layout != self._layout:
            self.close()
            self._policy = Policy(model.header.spaces, model.header.algorithm)
            self._policy.critic = None
            seed = next(random_seeds(self._rng))
            self._explorer = Explorer(
                self._policy, orders.envs, seed, self._index, self._outbox.life
            )
            self._start = None
            self._seeds = training_seeds(env, self._rng, self._task_weights)
            self._stepper = Stepper(
                env, model.header.spaces, orders.envs, self._threads, self._sources
            )
            self._stepper.manner = self._manner
            self._stepper.episode_numbers = self._episode_numbers
            self._experts = Experts(self._stepper, self._rng)
        model.load_into(self._policy)
        self._layout, self._policy_version = layout, orders.policy_version
        return True

    def _make_chunk(
        self,
        stepper: Stepper,
        orders: Broadcast,
        seeds: Iterator[int],
        allowed: int,
        is_due: Callable[[], bool],
        shift: Shift,
    ) -> None:
        self._explorer.episodes = orders.episodes
        decide = self._decider(stepper, orders)
        wanted = min(allowed, CHUNK_STEPS, CHUNK_BYTES // (2 * stepper.spaces.packed_bytes))
        parts, steps = [], 0
        while True:
            transitions, ended = stepper.step(decide, seeds, self._begin_episode)
            shift.episodes += ended
            parts.append(transitions)
            steps += len(transitions)
            if steps >= wanted or not transitions or is_due():
                break
        if steps:
            joined = Transitions.join(parts)  # all taken with the weights that are still loaded
            log_prob = self._explorer.log_probs(joined.observation, joined.action, joined.episode)
            self._outbox.send(joined.packed(stepper.spaces), orders, log_prob)
            shift.steps += steps

    def _decider(self, stepper: Stepper, orders: Broadcast) -> Callable[[Floats], Floats]:
        if orders.expert_noise is not None:
            return partial(self._experts.decide, orders.expert_noise)
        if orders.random_actions:
            return random_actions(stepper.spaces, self._rng)
        return self._explorer.decide

    def _begin_episode(self, slot: int, episode: int) -> None:
        self._explorer.begin_episode(slot, episode)
        self._experts.begin_episode(slot)


def _is_past(deadline: float) -> bool:
    return time.monotonic() >= deadline
