"""`footfall rollout` and its Python function, on real workers."""

import csv
import subprocess
import sys
from contextlib import closing

import imageio_ffmpeg
import numpy as np
import psutil
import pytest
import torch
from PIL import ImageGrab

from footfall.core.deployment import RayConfig
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.rollouts import Frame
from footfall.evaluator.window import window
from footfall.evaluator.zoo import Zoo
from footfall.services.evaluate import evaluate
from footfall.services.ray_start import ray_session
from footfall.services.rollout import rollout
from footfall.sims.task import describe

CART = "rollout_envs:Cart-v0"


def write_model(path, env_id, seed=0):
    torch.manual_seed(seed)
    env = EnvConfig(env_id)
    path.parent.mkdir(exist_ok=True)
    Model.of(Policy(describe([env]).spaces, AlgorithmConfig()), env).write(path)
    return path


def decoded(path):
    facts, *frames = imageio_ffmpeg.read_frames(str(path))
    width, height = facts["size"]
    return facts, [np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in frames]


@pytest.fixture(scope="module")
def ray():
    with ray_session(RayConfig()):
        yield


@pytest.fixture
def cart(tmp_path):
    return write_model(tmp_path / "cart.safetensors", CART)


@pytest.fixture
def screen(program, monkeypatch):
    command = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "320x240x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", name := f":{server.stdout.readline().strip()}")
        yield name
        server.terminate()


def test_the_command_films_ranks_and_replays_a_folder_with_no_display(user, monkeypatch):
    for name in "DISPLAY", "MUJOCO_GL":
        monkeypatch.delenv(name, raising=False)
    write_model(user.folder / "models" / "a.safetensors", "Hopper-v5")
    (user.folder / "models" / "b.safetensors").write_text("no model")
    done = user.run(
        *("rollout", "models", "--video", "gait.mp4", "--csv", "table.csv", "--stochastic"),
        *("--max-steps", 50, "--past-termination", "--speed", 2, "--trial-episodes", 2),
        *("--replay-set", "env.kwargs.frame_skip=5", "--teacher", "models/a.safetensors"),
    )
    assert done.returncode == 0, done.stderr
    for words in "agreement", "by episode of the trial", "parted at step", "Left out, 1 of 2":
        assert words in done.stdout
    with (user.folder / "table.csv").open() as table:
        good, bad = csv.DictReader(table)
    assert (good["video"], float(good["episode_2_length"]), bad["rank"]) == ("gait-1.mp4", 50, "")
    assert 0 < int(good["parted_at"]) < 50
    facts, frames = decoded(user.folder / "gait-1.mp4")
    assert facts["duration"] == pytest.approx(2 * 50 / 125 / 2, abs=4 / facts["fps"])
    for side in np.hsplit(frames[-1].astype(int), 2):
        assert (side[..., 0] > side[..., 2] + 40).sum() > 500  # the body is brown
    assert [path.name for path in user.folder.glob("*gait*")] == ["gait-1.mp4"]


def test_a_lost_worker_repeats_no_frame_and_saved_actions_play_again(ray, cart, tmp_path):
    video, saved = tmp_path / "cart.mp4", tmp_path / "saved.safetensors"
    settings = {"env.kwargs.die_once": str(tmp_path / "died")}
    options = {"episodes": 2, "stochastic": True, "speed": 0.5, "video": video, "save": saved}
    (first,) = rollout(cart, env=CART, set=settings, **options)
    assert (tmp_path / "died").exists()
    assert [round(frame[9, 9, 0] / 4) for frame in decoded(video)[1]] == [*range(21)] * 2

    (again,) = rollout(saved, env=CART, replay_set={"env.kwargs.gain": 2})
    assert again.scores == first.scores
    assert again.plain()["replay"]["env_reward"] == pytest.approx(2 * first.scores.env_reward)
    with pytest.raises(InputError, match="leave out --seed"):
        rollout(saved, env=CART, seed=3)


def test_a_rollout_scores_and_enters_a_zoo_as_evaluate_does(ray, cart, tmp_path):
    models, zoo = [cart, write_model(tmp_path / "other.safetensors", CART, 1)], tmp_path / "best"
    alike = {"env": CART, "episodes": 3, "seed": 5}
    settings = {"env.kwargs.fall_at": 4, "evaluation.workers": 1}
    played = rollout(models, max_steps=6, zoo=zoo, set=settings, **alike)
    scored = evaluate(models, set=settings | {"env.time_limit": 6}, **alike)
    first, second = ([(s.model, s.rank, s.env, s.scores) for s in by] for by in (played, scored))
    assert first == second
    assert played[0].zoo_id == Zoo(zoo).find().id


def test_trials_take_the_tasks_in_turn_and_each_stays_on_its_own(ray, tmp_path):
    model = write_model(tmp_path / "point.safetensors", "footfall/FourGoals-v0")
    (played,) = rollout(model, trial_episodes=2, seed=1, max_steps=2, set={"evaluation.workers": 1})
    turns = ["north", "west", "south", "east"] * 3  # the usual ten, in whole rounds
    assert [each.task for each in played.each_episode] == [t for t in turns for _ in range(2)]
    assert played.scores.seeds == tuple(range(1, 25))


def test_a_film_without_a_frame_is_an_error_and_leaves_no_file(ray, cart, tmp_path):
    with pytest.raises(RunError, match=r"cannot draw .*gives no uint8 array"):
        rollout(cart, env=CART, set={"env.kwargs.break_at": 0}, video=tmp_path / "a.gif")
    assert [*tmp_path.iterdir()] == [cart]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"video": "mine.mp4"}, "mine.mp4 exists"),
        ({"save": "cart.safetensors"}, "cart.safetensors exists"),
        ({"video": "a.avi"}, r"must end in \.mp4 or \.gif"),
        ({"speed": float("nan")}, "--speed must be from"),
        ({"max_steps": 0}, "--max-steps must be at least 1"),
        ({"trial_episodes": 3, "episodes": 4}, "no whole number of trials"),
        ({"teacher": "absent.safetensors"}, "cannot read the model"),
        ({"zoo": "best", "stochastic": True}, "leave out --stochastic"),
        ({"replay_set": {"seed": 1}}, "the env's settings"),
        ({"replay_env": "Hopper-v5"}, "cannot replay the actions"),
        ({"window": True}, r"cannot open a window \(no display"),
        ({"env": None}, "names Python code"),
    ],
)
def test_bad_input_is_refused(ray, cart, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    (tmp_path / "mine.mp4").write_text("mine")
    with pytest.raises(InputError, match=cause):
        rollout(cart, **{"env": CART} | options)
    assert (tmp_path / "mine.mp4").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="needs an X server")
def test_the_window_shows_each_frame_and_closing_it_ends_the_film(screen, until):
    colours = [(200, 30, 30), (30, 30, 200)]
    frames = [Frame(0, 0, np.full((90, 120, 3), colour, np.uint8), 50) for colour in colours]

    def area_of(colour):
        return (np.asarray(ImageGrab.grab(xdisplay=screen)) == colour).all(-1).sum()

    with window() as show, closing(show(iter(frames * 100))) as shown:
        for colour in colours:
            next(shown)
            until(lambda colour=colour: area_of(colour) == 90 * 120)
        (own,) = (each for each in psutil.Process().children() if "window" in each.cmdline()[-1])
        own.terminate()
        assert len([*shown]) < 100
