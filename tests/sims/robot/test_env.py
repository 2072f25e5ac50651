"""A user's own XML as an env."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import footfall
from footfall import InputError
from footfall.actors.stepping import Stepper
from footfall.core.reports import first_changed
from footfall.services.model_jobs import Planner
from footfall.services.settings.sources import Sources
from footfall.services.tuning.plan import plan_of
from footfall.sims import factory, states
from footfall.sims.physics.batched import Predictor
from footfall.sims.task import describe

ROBOT = "footfall/Robot-v0"
# 2 kg on a vertical rail, 1 m over a floor.
LIFT = """<mujoco><option timestep="0.001"/>
  <worldbody><geom type="plane" size="1 1 1"/>
    <body name="cabin" pos="0 0 1"><joint name="rail" type="slide" axis="0 0 1"/>
      <geom size="0.1" mass="2"/><site name="top"/></body></worldbody>
  <actuator><motor name="winch" joint="rail"/></actuator>
  <sensor><framepos name="place" objtype="site" objname="top"/></sensor>
  <keyframe><key name="home"/><key name="high" qpos="3"/></keyframe></mujoco>"""


@pytest.fixture
def lift(tmp_path):
    (file := tmp_path / "lift.xml").write_text(LIFT)
    usual = {"xml_file": file, "reward": None, "action_range": 50, "reset_noise": 0}
    return lambda **kwargs: footfall.make(ROBOT, **usual | kwargs)


def env_of(project, **settings):
    return Sources(str(project / "robot.yaml"), (settings,)).config().env


def play(env, action):
    env.reset(seed=0)
    steps, terminated, truncated = 0, False, False
    while not (terminated or truncated):
        *_, terminated, truncated, info = env.step(action)
        steps += 1
    return steps, terminated, info


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_example_keeps_gymnasiums_contract(project):
    env = factory.make(env_of(project))
    check_env(env.unwrapped, skip_render_check=True)
    assert env.observation_space.shape == (1 + 4 + 4 + 6 + 4,)  # no x and y
    assert np.allclose(env.action_space.high, np.pi / 4)
    env.reset(seed=0)
    _, reward, *_, info = env.step(env.action_space.high)
    assert reward == info["reward_forward"] + info["reward_energy"] + info["reward_fall"] != 0


def test_energy_is_the_work_of_the_actuators(lift):
    env = lift(observations=["place"], max_episode_steps=50)
    env.reset(seed=0)
    steps = [env.step([30.0]) for _ in range(50)]  # 1 s, at 50 actions a second
    height = (30 / 2 - 9.81) / 2
    assert steps[-1][0] == pytest.approx([0, 0, 1 + height], rel=2e-3)
    assert sum(step[4]["energy"] for step in steps) == pytest.approx(30 * height, rel=2e-3)


@pytest.mark.parametrize(
    ("rule", "drop", "fell"),
    [
        ({"min_height": {"cabin": 0.5}}, 0.5, True),
        ({"min_height": {"cabin": 0.5}, "keyframe": "high"}, 3.5, True),
        ({"no_touch": ["cabin"]}, 0.9, True),
        ({"fall": lambda robot: robot.data.qpos[0] < -0.3}, 0.3, True),
        ({"end": lambda robot: robot.data.qpos[0] < -0.3}, 0.3, None),
        ({"min_height": {"cabin": 0.5}, "reset": lambda r: r.data.qpos.fill(1)}, 1.5, True),
    ],
)
def test_a_free_fall_ends_where_the_rule_says(lift, rule, drop, fell):
    steps, terminated, info = play(lift(**rule), [0.0])
    assert (steps, terminated) == (np.ceil((2 * drop / 9.81) ** 0.5 / 0.02), True)
    assert info.get("fell") is fell


@pytest.mark.parametrize(("degrees", "fell"), [(50, False), (70, True)])
def test_tilt_is_a_fall_and_heading_is_none(project, degrees, fell):
    env = factory.make(env_of(project, **{"env.kwargs.frame_skip": 1}))
    half = np.radians(degrees) / 2
    env.reset(seed=0)
    env.unwrapped.data.qpos[2] = 1
    env.unwrapped.data.qpos[3:7] = 0, 0, np.sin(half), np.cos(half)  # turned round, then tipped
    assert env.step(np.zeros(4))[4]["fell"] is fell


def test_a_restored_state_repeats_a_step_that_reads_the_last_action(lift):
    env = lift(reward=lambda r: r.action - r.previous_action, observe=lambda r: r.action)
    env.reset(seed=0)
    env.step([5.0])
    state, first = states.save(env), env.step([12.0])
    env.reset(seed=1)
    states.restore(env, state)
    second = env.step([12.0])
    assert first[1] == second[1] == 7
    assert first[0].tolist() == second[0].tolist()


@pytest.mark.parametrize(
    ("kwargs", "words"),
    [
        ({"action_range": None}, "no ctrlrange .the first is winch"),
        ({"action_range": {"which": [0, 1]}}, "did you mean winch"),
        ({"frameskip": 2}, "did you mean frame_skip"),
        ({"time_limit": 2}, "did you mean env.time_limit"),
        ({"default_camera_config": {"distnce": 2}}, "did you mean distance"),
        ({"fall": lambda: True}, "cannot call env.kwargs.fall: TypeError"),
        ({"frame_skip": 0}, "frame_skip cannot be 0"),
        ({"keyframe": "hihg"}, "did you mean high"),
        ({"observations": ["plaec"]}, "did you mean place"),
        ({"observations": []}, "observes nothing"),
        ({"min_height": {"cab": 1}}, "did you mean cabin"),
        ({"camera_name": "side"}, "no camera 'side'"),
        ({"xml_file": "none.xml"}, "there is no file .*none.xml"),
        ({"reward": "walk"}, "takes file.py:function"),
        ({"reward": lambda robot: None}, "must return a number"),
        ({"reward": lambda robot: {"pose": [1, 2]}}, "the term pose"),
    ],
)
def test_a_wrong_argument_is_named(lift, kwargs, words):
    with pytest.raises(InputError, match=words):
        lift(**kwargs)


def test_one_range_for_servos_that_have_their_own_is_refused(project):
    with pytest.raises(InputError, match="set ranges by name"):
        factory.make(env_of(project, **{"env.kwargs.action_range": 0.5}))


def test_a_function_may_add_several_arrays_to_the_observation(lift):
    env = lift(observations=[], observe=lambda robot: (robot.data.body("cabin").xpos, 7))
    assert env.reset(seed=0)[0].tolist() == [0, 0, 1, 7]


def test_a_mistake_in_a_file_is_told_before_any_step(project):
    (project / "reward.py").write_text("def walk(robot, **_):\n    robot.data.body('tosro')\n")
    with pytest.raises(InputError, match=r"reward\.py, line 2\): KeyError.*tosro"):
        describe([env_of(project)])
    (project / "assets/shell.obj").unlink()
    with pytest.raises(InputError, match=r"cannot load .*robot\.xml.*shell\.obj"):
        describe([env_of(project)])


@pytest.mark.parametrize(
    "name", ["robot.xml", "parts/floor.xml", "assets/shell.obj", "assets/tiles.png", "reward.py"]
)
def test_an_edit_of_any_file_is_seen(project, name):
    before = describe([env_of(project)]).sources
    with (project / name).open("a") as file:
        file.write("\n")
    assert name in first_changed(before, describe([env_of(project)]).sources)


def test_a_moved_project_is_the_same_task_with_the_modules_that_it_imports(project, monkeypatch):
    (project / "beetle_costs.py").write_text("FALL = 5\n")
    with (project / "reward.py").open("a") as file:
        file.write("import beetle_costs\n")
    config = env_of(project, **{"env.kwargs.reward": "reward.py:walk"})
    before = describe([config]).sources
    monkeypatch.chdir(shutil.move(project, project.with_name("moved")))
    del sys.modules["beetle_costs"]
    assert describe([config]).sources == before
    assert "the module beetle_costs" in before
    del sys.modules["beetle_costs"]


def test_a_config_means_the_files_beside_it_and_an_option_those_here(project):
    for name in "robot.xml", "other.py":
        Path(name).touch()
    kwargs = env_of(project, **{"env.kwargs.fall": "other:fell"}).kwargs
    assert kwargs["xml_file"] == str(project / "robot.xml")
    assert kwargs["fall"] == f"{Path.cwd()}/other.py:fell"


def test_a_sweep_finds_the_files_beside_it(project):
    sweep = {"sweep": {"grid": {"env.kwargs.xml_file": ["robot.xml"]}}}
    (trial,) = plan_of(Sources(str(project / "robot.yaml"), (sweep,))).trials
    assert trial.config.env == env_of(project)


@pytest.mark.parametrize("as_task", [False, True])
def test_a_model_runs_its_reward_only_when_the_user_names_it(project, as_task):
    env = env_of(project)
    given = {"env.kwargs.reward": env.kwargs["reward"]}
    if as_task:
        given = {"env.tasks": [{"id": ROBOT, "kwargs": env.kwargs}]}
        env = Sources(None, (given,)).config().env
    for other in {}, {"env": ROBOT}, {"env.kwargs.xml_file": "robot.xml"}:
        with pytest.raises(InputError, match=r"if you trust it, add --set .*reward\.py:walk"):
            Planner(Sources(None, (other,))).config(Path("model"), env)
    assert Planner(Sources(None, (given,))).config(Path("model"), env).env == env


def test_a_model_of_another_id_cannot_bring_a_reward_to_a_robot(project):
    env = replace(env_of(project), id="Hopper-v5")
    with pytest.raises(InputError, match=r"if you trust it, add --set .*reward\.py:walk"):
        Planner(Sources(None, ({"env": ROBOT},))).config(Path("model"), env)


def test_threads_give_the_same_episodes_under_drawn_physics(project):
    physics = {"parameters": {"mass": {"of": ["torso"], "range": [0.3, 1]}}}
    config = env_of(project, **{"env.physics": physics, "env.time_limit": 5})
    spaces, results = describe([config]).spaces, []
    for threads in 1, 3:
        stepper, seeds, ended = Stepper(config, spaces, 3, threads), iter(range(3)), []
        while len(ended) < 3:
            ended += stepper.step(lambda rows: np.full((3, 4), 0.5, np.float32), seeds)[1]
        stepper.close()
        results.append(sorted(ended, key=lambda episode: episode.seed))
    assert results[0] == results[1]
    assert len({episode.info["energy"] for episode in results[0] if not episode.fault}) == 3
    assert Predictor(config, 1).parameters  # it refuses an env whose steps it cannot repeat
