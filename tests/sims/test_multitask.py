"""The multi-task env on its own, and under the rules of an episode."""

import shlex
import shutil
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation

import footfall
from footfall.actors.stepping import Stepper, random_actions, training_seeds
from footfall.actors.worker import Worker
from footfall.core.env_config import EnvConfig, TaskConfig, WrapperConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.services.model_jobs import Planner
from footfall.services.roles import worker_setup
from footfall.services.settings.sources import Sources, assignments
from footfall.sims.factory import make
from footfall.sims.rendering import Camera, choose_opengl
from footfall.sims.simulator import EnvChangedError, Simulator
from footfall.sims.task import describe, spaces_of
from footfall.sims.task_sets import require_trainable, task_set

FOUR = "footfall/FourGoals-v0"
CLOCK = "toy_envs:Clock-v0"
NAMES = ["east", "north", "west", "south"]


def clocks(*, held_out="", **settings):
    """The tasks a, b and c pay 1, 2 and 3 a step."""
    tasks = (
        TaskConfig(CLOCK, name, {"reward": reward}, name in held_out)
        for reward, name in enumerate("abc", 1)
    )
    return EnvConfig(tasks=tuple(tasks), **settings)


def play(config, seeds, width=2):
    spaces, ended, waiting = describe([config]).spaces, [], iter(seeds)
    decide = random_actions(spaces, np.random.default_rng(0))
    with closing(Stepper(config, spaces, width)) as stepper:
        while len(ended) < len(seeds):
            ended += stepper.step(decide, waiting)[1]
    return sorted(ended, key=lambda episode: episode.seed)


def names(env, resets):
    return [env.reset()[1]["task_name"] for _ in range(resets)]


def test_a_seed_picks_the_task_and_later_resets_go_round():
    env = gym.make(FOUR)
    observation, info = env.reset(seed=6)
    assert info == {"task_name": "west", "task_id": 2}
    assert observation[2:].tolist() == [0, 0, 1, 0]
    assert names(env, 5) == ["south", "east", "north", "west", "south"]


@pytest.mark.parametrize(
    ("seed", "heading"), [(0, (1, 0)), (1, (0, 1)), (2, (-1, 0)), (3, (0, -1))]
)
def test_each_of_the_four_goals_lies_on_its_axis(seed, heading):
    env = footfall.make(FOUR)
    env.reset(seed=seed)
    steps = [env.step(np.float32(heading)) for _ in range(10)]
    assert not steps[0][4]["success"]
    assert steps[-1][4] == {"success": True, "task_name": NAMES[seed], "task_id": seed}
    assert env.observation_space.contains(steps[-1][0])


def test_uniform_sampling_is_even_and_follows_from_the_first_seed():
    env, draws = footfall.multitask(FOUR, task_sampling="uniform"), []
    for _ in range(2):
        env.reset(seed=0)
        draws.append(names(env, 400))
    assert draws[0] == draws[1]
    assert sorted(Counter(draws[0]).values()) == pytest.approx([100] * 4, abs=30)
    assert any(map(str.__eq__, draws[0], draws[0][1:]))  # as no round robin does


def test_a_task_set_by_hand_keeps_its_place_in_the_one_hot():
    env = footfall.multitask(FOUR, task="south")
    assert env.reset(seed=0)[0][2:].tolist() == [0, 0, 0, 1]
    env.set_task(1)
    assert names(env, 2) == ["north", "north"]
    env.set_task(None)
    assert names(env, 4) == NAMES
    with pytest.raises(InputError, match="did you mean north"):
        env.set_task("nrth")


def test_envs_and_ids_mix_and_the_bounds_fit_them_all():
    wide = TransformObservation(gym.make("Pendulum-v1"), lambda o: 9 * o, Box(-72, 72, (3,)))
    env = footfall.multitask(["Pendulum-v1", wide], g=1.6)
    assert env.task_names == ("Pendulum-v1-0", "Pendulum-v1-1")
    assert env.observation_space.high.tolist() == [72, 72, 72, 1, 1]
    for seed, gravity, scale in (0, 1.6, 1), (1, 10, 9), (2, 1.6, 1):
        own = gym.make("Pendulum-v1").reset(seed=seed)[0]
        np.testing.assert_array_equal(env.reset(seed=seed)[0][:3], scale * own)
        assert env.unwrapped.g == gravity


def marked(index):
    """A pendulum that gives a one-hot of its own."""
    mark = np.eye(2, dtype=np.float32)[index]
    env = gym.make("Pendulum-v1")
    return TransformObservation(env, lambda o: np.append(o, mark), Box(-8, 8, (5,)))


@pytest.mark.parametrize(
    ("one_hot", "own", "tail", "told"),
    [
        ("add", False, [0, 1], True),
        ("keep", True, [0, 1], True),
        ("keep", False, [], False),
        ("remove", True, [], False),
        ("remove", False, [], False),
    ],
)
def test_the_one_hot_is_added_kept_or_removed(one_hot, own, tail, told):
    tasks = {name: marked(i) if own else "Pendulum-v1" for i, name in enumerate("ab")}
    env = footfall.multitask(tasks, one_hot=one_hot)
    plain = gym.make("Pendulum-v1").reset(seed=1)[0]
    assert env.reset(seed=1)[0].tolist() == [*plain, *tail]
    assert env.observation_space.contains(env.step([0])[0])
    assert spaces_of(env).tasks == (("a", "b") if told else ())


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        ("toy_envs:Aim-v0", {}),
        ("FrozenLake-v1", {}),
        (CLOCK, {"wrappers": (WrapperConfig("FrameStackObservation", {"stack_size": 2}),)}),
        (CLOCK, {"teacher": "numpy:sum"}),
    ],
)
def test_the_one_hot_ends_the_flat_values_of_any_observation(env_id, settings):
    config = EnvConfig(tasks=(TaskConfig(env_id),) * 3, **settings)
    spaces, env = describe([config]).spaces, make(config)
    observation, _ = env.reset(seed=1)
    assert env.observation_space.contains(observation)
    assert spaces.flatten(observation)[spaces.task_columns].tolist() == [0, 1, 0]


def test_each_task_has_its_own_rewards_under_the_wrappers_and_the_shaping():
    wrapper = WrapperConfig("ClipReward", {"max_reward": 2})
    episodes = play(clocks(wrappers=(wrapper,), shaping="toy_envs:doubled"), range(6))
    scores = [(each.task, each.env_reward, each.shaping_reward) for each in episodes]
    assert scores == [("a", 10, 20), ("b", 20, 40), ("c", 30, 40)] * 2


def test_each_task_has_its_own_rule_for_falls():
    tough = TaskConfig("Hopper-v5", "tough", {"terminate_when_unhealthy": False})
    episodes = play(EnvConfig(tasks=(TaskConfig("Hopper-v5"), tough), time_limit=150), range(4), 1)
    assert [each.fell for each in episodes] == [True, None, True, None]


def test_a_fault_names_its_task_and_spares_the_others():
    broken = TaskConfig(CLOCK, "broken", {"reward": float("nan")})
    episodes = play(EnvConfig(tasks=(TaskConfig(CLOCK, "whole"), broken)), range(4))
    assert [(e.task, bool(e.fault)) for e in episodes] == [("whole", False), ("broken", True)] * 2


def test_held_out_tasks_and_goals_are_scored_and_never_trained_on():
    config = clocks(held_out="a", goals=3, held_out_goals=2)
    env, starts = make(config), {}

    def start(seed):
        observation, info = env.reset(seed=seed)
        return info["task_name"], tuple(observation)

    for name, observation in map(start, range(60)):
        starts.setdefault(name, set()).add(observation)
    counts = {"b": 3, "c": 3, "a": 3, "b (new goals)": 2, "c (new goals)": 2}
    assert {name: len(seen) for name, seen in starts.items()} == counts
    assert {observation[2:] for observation in starts["a"]} == {(0, 0)}
    assert not starts["b"] & starts["b (new goals)"]
    trained = map(start, islice(training_seeds(config, np.random.default_rng(0)), 100))
    assert {observation for _, observation in trained} == starts["b"] | starts["c"]
    assert set(names(env, 6)) == {"b", "c"}
    assert [e.held_out for e in play(config, range(5))] == [False, False, True, True, True]
    with pytest.raises(InputError, match="a is held out"):
        require_trainable([replace(config, task="a")])


def test_an_env_that_holds_goals_out_unknown_to_the_actors_is_refused(monkeypatch):
    spec = gym.envs.registration.EnvSpec("Own-v0", footfall.multitask, kwargs={"tasks": FOUR})
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert describe([EnvConfig(spec.id, {"goals": 2})]).spaces.tasks == tuple(NAMES)
    with pytest.raises(InputError, match="Own-v0 holds out tasks or goals"):
        describe([EnvConfig(spec.id, {"goals": 2, "held_out_goals": 2})])


class Counted(gym.Wrapper):
    built = closed = 0

    def __init__(self, env):
        super().__init__(env)
        Counted.built += 1

    def close(self):
        Counted.closed += 1


@pytest.mark.parametrize(("sampling", "most"), [("round_robin", 12), ("uniform", 34)])
def test_simulators_share_their_idle_envs_and_close_them_all(sampling, most):
    config = EnvConfig(
        tasks=(TaskConfig(CLOCK),) * 10,
        wrappers=(WrapperConfig(f"{__name__}:Counted"),),
        task_sampling=sampling,
    )
    spaces, rng = describe([config]).spaces, np.random.default_rng(0)
    seeds, tasks, before = training_seeds(config, rng), {}, Counted.built
    with closing(Stepper(config, spaces, 8)) as stepper:
        for _ in range(300):
            steps, _ = stepper.step(random_actions(spaces, rng), seeds)
            assert Counted.built - Counted.closed <= most  # of 80 without sharing
            # A mark and a clock that ticks once a step: no other simulator has touched the env.
            assert (steps.next_observation - steps.observation == np.eye(12)[1]).all()
            tasks |= dict(zip(steps.episode, steps.observation[:, 2:].argmax(1), strict=True))
    assert len(set(tasks.values())) == 10
    assert Counted.built == Counted.closed
    assert Counted.built - before <= most + len(tasks) / 20  # few episodes wait for a build


def test_a_tasks_changed_body_is_noticed_when_it_is_first_played(tmp_path):
    body = tmp_path / "body.xml"
    shutil.copy(Path(gym.__file__).parent / "envs/mujoco/assets/hopper.xml", body)
    own = TaskConfig("Hopper-v5", "own", {"xml_file": str(body)})
    config = EnvConfig(tasks=(TaskConfig("Hopper-v5"), own))
    task = describe([config])
    body.write_text(body.read_text() + "\n")
    simulator = Simulator(config, task.spaces, task.sources)
    simulator.reset(0)
    with pytest.raises(EnvChangedError, match=r"in the task own, the file .*body\.xml has changed"):
        simulator.reset(1)


def test_the_code_of_every_task_is_fingerprinted():
    tasks = TaskConfig("Pendulum-v1"), TaskConfig("faulty_envs:Faulty-v0")
    assert "the module faulty_envs" in describe([EnvConfig(tasks=tasks)]).sources


def test_each_task_is_filmed_as_it_is_on_its_own():
    choose_opengl()
    size = {"width": 48, "height": 48}
    tasks = TaskConfig("HalfCheetah-v5"), TaskConfig("Walker2d-v5")

    def frames(config, seeds):
        env = make(config, render_mode="rgb_array")
        with closing(env), closing(Camera(env, plain=True)) as camera:
            return [env.reset(seed=seed) and camera.shoot() for seed in seeds]

    cheetah, walker, again = frames(EnvConfig(kwargs=size, tasks=tasks), [0, 1, 0])
    np.testing.assert_array_equal([cheetah, again], frames(EnvConfig(tasks[0].id, size), [0, 0]))
    np.testing.assert_array_equal([walker], frames(EnvConfig(tasks[1].id, size), [1]))
    assert np.abs(cheetah / 255 - walker / 255).mean() > 0.01


def test_a_worker_learns_of_tasks_that_only_the_users_program_registered():
    ids = ["Own-v0", "Other-v0"]
    for id in ids:
        gym.register(id, lambda: gym.make("Pendulum-v1"))
    config = Sources(None, ({"env": ids},)).config()
    setup = worker_setup(config, 0)
    for id in ids:
        del gym.registry[id]
    try:
        assert Worker(setup).describe([config.env]).spaces.tasks == tuple(ids)
    finally:
        for id in ids:
            gym.registry.pop(id, None)


def configured(*settings, preset=None):
    return Sources(preset, assignments(settings)).config().env


def test_a_list_of_tasks_and_an_id_replace_each_other():
    listed = configured("env.tasks=[A, {id: B, name: b}]", "env.tasks.0.name=a", preset="pendulum")
    assert listed.tasks == (TaskConfig("A", "a"), TaskConfig("B", "b"))
    assert configured("env=[A, B]", "env=C") == EnvConfig("C")
    assert configured("env.kwargs.tasks=[A]").kwargs == {"tasks": ["A"]}
    assert task_set(configured(f"env={FOUR}", "env.task=2")).chosen == "west"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{tasks: [Pendulum-v1, Pendulum-v1, CartPole-v1]}", "Pendulum-v1-0 and CartPole-v1 must"),
        ("{tasks: [Pendulum-v1, Pendulm-v1]}", "unknown env Pendulm-v1"),
        ("{tasks: [Pendulum-v1], id: CartPole-v1}", "not both"),
        ("{tasks: [{id: A, name: x}, {id: B, name: x}]}", "2 tasks have the name 'x'"),
        ("{tasks: [{id: A, held_out: true}]}", "none is left to train on"),
        ("{tasks: [{name: x}]}", "env.tasks.0.id is missing"),
        (f"{{tasks: [{FOUR}]}}", "cannot be a task of another"),
        (f"{{id: {FOUR}, task: 4}}", "no task '4'"),
        (f"{{id: {FOUR}, held_out_goals: 4}}", "needs env.goals"),
        ("{id: Pendulum-v1, goals: 4}", "env.goals is for a set of tasks"),
        ("{id: footfall/MultiTask-v0, kwargs: {tasks: ['evil:A']}}", "needs a list of envs"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        describe([configured(f"env={settings}")])


@pytest.mark.parametrize(
    ("tasks", "settings", "message"),
    [
        ([], {}, "at least one task"),
        ([3], {}, "env or an id, not 3"),
        ("Pendulum-v1", {}, "give a list"),
        (FOUR, {"one_hot": "drop"}, "one_hot cannot be 'drop'"),
        (FOUR, {"task_sampling": "learning"}, "needs a run's scores"),
        ({"swing": "Pendulum-v1", "cart": "CartPole-v1"}, {}, "swing and cart must have the same"),
    ],
)
def test_bad_arguments_are_refused_by_name(tasks, settings, message):
    with pytest.raises(InputError, match=message):
        footfall.multitask(tasks, **settings)


def test_a_model_does_not_fit_its_tasks_in_another_order():
    config = clocks()
    ours, theirs = (describe([replace(config, tasks=config.tasks[::s])]).spaces for s in (1, -1))
    assert ours.difference(theirs) == "task 0 is 'a' in one and 'c' in the other"


@pytest.mark.parametrize("given", [[], ["env.task=b"], ["env=footfall/MultiTask-v0"]])
def test_code_that_a_models_tasks_name_needs_consent(given):
    config = clocks()
    header = Model.of(Policy(describe([config]).spaces, AlgorithmConfig()), config).header
    with pytest.raises(InputError, match="if you trust it") as refusal:
        Planner(Sources(None, assignments(given))).config(Path("model"), header.env)
    *_, consent = shlex.split(str(refusal.value))
    planner = Planner(Sources(None, assignments([consent])))
    assert planner.config(Path("model"), header.env).env == config
