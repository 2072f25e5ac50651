"""Workers that hang, crash and leak, in real Ray processes."""

import os
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import faulty_envs
import numpy as np
import psutil
import pytest
import ray
from supervisor import is_alive

from footfall.actors import census, fleet, watchdog, worker
from footfall.actors.fleet import Fleet
from footfall.actors.pool import Pool
from footfall.actors.shift import Shift
from footfall.actors.worker import WorkerSetup
from footfall.core.config import WorkerConfig
from footfall.core.deployment import RayConfig
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.records import Broadcast
from footfall.core.scores import Episode
from footfall.core.wire import WEIGHTS, Topic, fingerprint
from footfall.services.hubs.ray_hub import RayHub
from footfall.services.lifetime import in_background
from footfall.services.ray_start import ray_session
from footfall.sims.physics.batched import Predictor
from footfall.sims.task import describe


def faulty(**kwargs):
    return EnvConfig("faulty_envs:Faulty-v0", kwargs, time_limit=5)


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    """Ray, whose workers import this copy of the env's module."""
    (copy := tmp_path_factory.mktemp("envs") / "faulty_envs.py").write_bytes(
        Path(faulty_envs.__file__).read_bytes()
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(copy.parent)
        with ray_session(RayConfig()):
            yield copy


@pytest.fixture(scope="module")
def model(module):
    policy = Policy(describe([faulty()]).spaces, AlgorithmConfig())
    return Model.of(policy, faulty()).encode()


@pytest.fixture(scope="module")
def pool(module):
    with closing(Pool(WorkerSetup(WorkerConfig(memory_limit_mb=600), 0), 1)) as pool:
        yield pool


@pytest.fixture
def evaluate(pool, model):
    """The episodes of seeds 0 to 3, and how many workers they cost."""

    def run(env, seeds=range(4)):
        before = pool.restarts
        return pool.run(model, env, seeds, lambda: False), pool.restarts - before

    return run


def test_a_batched_rollout_is_whole_even_if_its_worker_is_lost(pool):
    env, rng = EnvConfig("footfall/HopperParams-v0"), np.random.default_rng(0)
    here = Predictor(env)
    starts = here.states_at([[0, 1.25, 0, 0, 0, 0]] * 4, rng.normal(size=(4, 6)))
    batch = here.parameters.unscale(rng.random((15, 1, 5))), starts, rng.uniform(-1, 1, (4, 40, 3))
    with pytest.raises(InputError, match="mass cannot be -1"):
        pool.predict(env, [1, 1, -1, 1, 0], *batch[1:])
    before = pool.restarts
    psutil.Process(pool._workers[0].wait_until_up().pid).kill()
    np.testing.assert_equal(vars(pool.predict(env, *batch)), vars(here.predict(*batch)))
    assert pool.restarts == before + 1


def test_a_seed_that_crashes_its_worker_is_a_fault_and_the_others_are_unharmed(evaluate):
    healthy, _ = evaluate(faulty())
    episodes, restarts = evaluate(faulty(fault="segfault", seeds=[2]))
    assert "took down its worker: its process died" in episodes.pop(2).fault
    assert episodes == [healthy[seed] for seed in (0, 1, 3)]
    assert restarts == 3  # once among the others, and twice alone


def test_a_leaking_worker_is_replaced_once_its_episodes_have_ended(evaluate):
    episodes, restarts = evaluate(faulty(fault="leak", seeds=[3]))
    assert [(episode.length, episode.fault) for episode in episodes] == [(5, None)] * 4
    assert restarts == 1


def test_a_slow_simulator_needs_no_setting(evaluate, monkeypatch):
    monkeypatch.setattr(watchdog, "LEAST_HANG_SECONDS", 0)
    (episode,), restarts = evaluate(faulty(reset_sleep=1.5), seeds=[0])
    assert (episode.fault, restarts) == (None, 0)


def test_a_worker_that_hangs_in_c_is_killed_and_its_episode_is_run_again(evaluate, pool, tmp_path):
    env = faulty(folder=str(tmp_path))
    healthy, _ = evaluate(env, seeds=range(16))
    pool._workers[0]._hang_seconds = 2  # its successor's first shift may well take longer
    (tmp_path / "order").write_text("hang")
    family = {process.pid: process for process in psutil.Process().children(recursive=True)}
    for _ in range(5):  # a simulator takes orders after 20 steps
        assert evaluate(env, seeds=range(16))[0] == healthy
    (took,) = tmp_path.glob("*.took")
    assert not is_alive(family[int(took.stem)])


def test_scores_never_come_from_an_env_that_was_edited_meanwhile(evaluate, module, tmp_path):
    env = faulty(folder=str(tmp_path), fault="segfault", seeds=[1])
    evaluate(env, seeds=[0])
    original = module.read_text()
    module.write_text(original + "# edited\n")
    try:
        with pytest.raises(RunError, match="have changed"):
            evaluate(env, seeds=[1])
    finally:
        module.write_text(original)


def test_an_env_that_always_fails_stops_the_actors_with_its_own_words(model, within):
    hub, envs = RayHub(), (faulty(fault="exception"),)
    task = fingerprint(describe(envs))
    orders = Broadcast("run", "training", 0, 1, 1, 0, True, 0, 10**6, {}, {}, (), "", task)

    def be_the_learner(stop):
        while not stop.wait(0.2):
            hub.post(WEIGHTS, model)
            Topic(hub, Broadcast).post(orders)

    actors = Fleet(envs, 0, WorkerSetup(WorkerConfig(), 0), hub)
    with in_background(be_the_learner):
        actors.run(within(180))
    assert 'raise ArithmeticError("the integrator gave up")' in actors.report.failure


def test_an_actor_that_waits_for_a_frozen_hub_is_not_taken_for_hung(model):
    hub = RayHub()
    process = psutil.Process(ray.get(hub._actor.__ray_call__.remote(lambda _: os.getpid())))
    actor = watchdog.WatchedWorker(WorkerSetup(WorkerConfig(hang_seconds=1), 0))
    actor.set_up("enlist", hub, actor.prepare([faulty()]), 0, 0, 1)
    process.suspend()
    try:
        assert actor.collect(leaving=False).waiting_seconds > 1 + 1  # the shift, and a hang
    finally:
        process.resume()
        actor.kill()


def test_workers_that_always_die_are_replaced_ever_more_slowly_and_then_given_up(
    memory_hub, monkeypatch, within, until
):
    class Doomed:
        def __init__(self, setup): ...

        def wait_until_up(self):
            until(lambda: actors.report.wanted)  # on which the limit rests: no real loss is sooner
            raise watchdog.WorkerLostError("its process died")

        def kill(self): ...

    monkeypatch.setattr(fleet, "WatchedWorker", Doomed)
    actors, pauses = Fleet((faulty(),), 0, None, memory_hub), []
    monkeypatch.setattr(actors._closing, "wait", pauses.append)
    actors.run(within(30))
    assert pauses[:7] == [0.25, 0.5, 1, 2, 4, 5, 5]
    assert "faulty_envs:Faulty-v0: its process died" in actors.report.failure


@pytest.mark.parametrize(
    ("host_gib", "at_start", "limit"), [(16, 300, 1536), (256, 300, 4096), (4, 900, 1412)]
)
def test_the_default_memory_limit_follows_the_host(monkeypatch, host_gib, at_start, limit):
    monkeypatch.setattr(worker, "cores", lambda: 8)
    monkeypatch.setattr(worker, "memory_bytes", lambda: host_gib * 2**30)
    each = worker.Worker(WorkerSetup(WorkerConfig(), 0))

    def is_over_at(mib):
        size = SimpleNamespace(rss=mib * 2**20)
        monkeypatch.setattr(psutil.Process, "memory_info", lambda _: size)
        return each._over_memory_limit()

    assert [is_over_at(mib) for mib in (at_start, limit, limit + 1)] == [False, False, True]


@pytest.mark.parametrize(("usual", "patience"), [(0.001, 30), (2, 400)])
def test_a_hang_is_200_usual_steps_and_at_least_30_seconds(monkeypatch, usual, patience):
    def call(_, seconds, *arguments):
        allowed.append(seconds)
        return Shift(usual_seconds=usual)

    allowed = []
    monkeypatch.setattr(watchdog, "_RayWorker", Mock())
    monkeypatch.setattr(watchdog.WatchedWorker, "_call", call)
    watched = watchdog.WatchedWorker(WorkerSetup(WorkerConfig(), 0))
    for _ in range(2):
        watched.work("run")
    assert allowed == [1 + 30, 1 + patience]  # after a shift of 1 s


def test_an_env_that_mostly_fails_is_reported_again_and_again(memory_hub, monkeypatch, caplog):
    monkeypatch.setattr(census, "WARNING_SECONDS", 0)
    actors = Fleet((faulty(),), 0, None, memory_hub)
    for _ in range(3):
        actors._count(fleet._Seat(0), Shift([Episode(0, fault="it broke")] * 9 + [Episode(0)]))
    assert caplog.messages == [
        f"an episode was cut short (90% of the last {count}): it broke" for count in (10, 20, 30)
    ]
