"""Every way in which an env's reward can be edited behind the same settings."""

import importlib
import sys
from itertools import count
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from footfall.actors.stepping import Stepper
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.services.launch import check
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources
from footfall.sims.simulator import EnvChangedError
from footfall.sims.task import describe

HOPPER = (Path(gym.__file__).parent / "envs/mujoco/assets/hopper.xml").read_text()
PAY = "def pay(reward):\n    return 1.0 * reward\n"
ENV = """
import gymnasium as gym
from gymnasium.envs.classic_control import PendulumEnv
{}
class Own(PendulumEnv):
    built = 0

    def __init__(self):
        super().__init__()
        Own.built += 1
        self.SCALE = 1

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, pay(reward), *rest

gym.register("Own-v0", Own)
"""
WRAPPER = "import gymnasium as gym\nclass Scaled(gym.Wrapper):\n    scale = 1.0\n"
OPTION = '<option integrator="RK4" timestep="0.002"/>'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for place in tmp_path, tmp_path / "site-packages":
        place.mkdir(exist_ok=True)
        monkeypatch.syspath_prepend(place)
    yield
    gym.registry.pop("Own-v0", None)
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    importlib.invalidate_caches()


def edit(name):
    write({name: Path(name).read_text().replace("1.0", "2.0").replace("0.002", "0.004")})


def start(settings):
    """What `train` checks and stores before it starts a role."""
    directory, config = RunDirectory.of(Sources(None, (settings | {"run_dir": "run"},)))
    task = check(config, directory)
    with directory.locked():
        directory.store(config, task)
    write({"run/replay/000000000000000.chunks": ""})


EDITS = {
    "the module own_pay": (
        {"own_env.py": ENV.format("from own_pay import pay"), "own_pay.py": PAY},
        {"env": "own_env:Own-v0"},
    ),
    "the module own_late": (
        {"own_env.py": ENV.format("def pay(r):\n    import own_late"), "own_late.py": PAY},
        {"env": "own_env:Own-v0"},
    ),
    "the module own_pip.rewards.pay": (
        {
            "site-packages/own_pip/__init__.py": "from . import env",
            "site-packages/own_pip/env.py": ENV.format("from .rewards.pay import pay"),
            "site-packages/own_pip/rewards/pay.py": PAY,
        },
        {"env": "own_pip:Own-v0"},
    ),
    "the module own_wrapper": (
        {"own_wrapper.py": WRAPPER},
        {"env": "Pendulum-v1", "evaluation.env.wrappers": ["own_wrapper:Scaled"]},
    ),
    "parts/option.xml, in the file ./robot.xml,": (
        {
            "robot.xml": HOPPER.replace(OPTION, '<include file="parts/all.xml"/>'),
            "parts/all.xml": '<mujoco><include file="parts/option.xml"/></mujoco>',
            "parts/option.xml": f"<mujoco>{OPTION}</mujoco>",
        },
        {"env": {"id": "Hopper-v5", "kwargs": {"xml_file": "./robot.xml"}}},
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_refused_wherever_it_is(name):
    files, settings = EDITS[name]
    write(files)
    start(settings)
    start(settings)
    edit([*files][-1])
    with pytest.raises(InputError, match=f"{name} has changed"):
        start(settings)


def test_an_installed_library_that_the_env_only_imports_may_be_upgraded():
    write({"own_env.py": ENV.format("from own_lib import pay"), "site-packages/own_lib.py": PAY})
    assert list(describe([EnvConfig("own_env:Own-v0")]).sources) == ["the module own_env"]


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("pay(reward), *rest", "-pay(reward), *rest", "Own.step in your script"),
        ("Own", "Other", "the env's name in your script"),
        ("SCALE * own", "SCALE + own", "pay in your script"),
        ("SCALE = 3", "SCALE = 4", "SCALE in your script"),
        ("", "", "the module own_pay"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_a_script_may_change_but_not_what_its_env_uses(old, new, name):
    write({"own_pay.py": PAY})
    script = ENV.format("import own_pay\nSCALE = 3\ndef pay(r):\n    return SCALE * own_pay.pay(r)")

    def run(text):
        exec(text, {"__name__": "__main__"})
        start({"env": "Own-v0"})

    run(script + "minutes = 1")
    start({"env": "Own-v0"})  # as a notebook would
    run("# moved down\n" + script + "minutes = 2")
    if not old:
        edit("own_pay.py")
    with pytest.raises(InputError, match=f"{name} has changed"):
        run(script.replace(old, new).replace("Other-v0", "Own-v0"))


@pytest.mark.parametrize("threads", [1, 2])
def test_an_env_that_is_built_anew_never_steps_an_edited_body(threads):
    write({"robot.xml": HOPPER})
    env = EnvConfig("Hopper-v5", {"xml_file": "./robot.xml"})
    task, seeds = describe([env]), count()

    def steps(stepper):
        return sum(len(stepper.step(lambda _: np.zeros((2, 3), "f"), seeds)[0]) for _ in range(3))

    living, later = (Stepper(env, task.spaces, 2, threads, task.sources) for _ in range(2))
    assert steps(living)
    edit("robot.xml")
    assert steps(living) == 6
    living.simulators[0].env.unwrapped.data.qvel[:] = 1e12  # a fault
    for stepper in living, later:
        with pytest.raises(EnvChangedError, match=r"the file \./robot\.xml has changed"):
            steps(stepper)
        stepper.close()
