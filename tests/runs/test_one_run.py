"""One run of a user's own env, through the command and real Ray, and all that follows from it."""

import json
import subprocess
import sys

import pytest

CONFIG = """\
env:
  id: toy_envs:Aim-v0
  kwargs: {noisy: true}
  wrappers: [{name: "toy_envs:Offset", kwargs: {by: 1}}]
  time_limit: 5
  shaping: toy_envs:doubled
algorithm: {discount: 0.5, batch_size: 64}
learner: {warmup_steps: 500, updates_per_step: 0.25}
"""

PLAIN_LOOP = """
import json, sys, footfall, gymnasium, toy_envs
policy, returns = footfall.load(sys.argv[1]), []
env = gymnasium.make("Aim-v0", max_episode_steps=5)
for seed in json.loads(sys.argv[2]):
    observation, _ = env.reset(seed=seed)
    for _ in range(5):
        observation, reward, *_ = env.step(policy.act(observation))
        returns.append(reward)
print(5 * sum(returns) / len(returns))
"""


@pytest.fixture(scope="module")
def user(lasting_user):
    return lasting_user


@pytest.fixture(scope="module")
def result(user):
    (user.folder / "aim.yaml").write_text(CONFIG)
    return user.json("train", "aim.yaml", "--steps", 4500, "--actors", 2, "--run-dir", "run")


@pytest.fixture(scope="module")
def fetched(user, result):
    return user.json("zoo", "fetch", "run", "--out", "last.safetensors", "--id", "last")


def test_it_stops_at_its_steps_with_the_ratio_held(result):
    assert result["stopped_by"] == "steps"
    assert 4500 <= result["steps"] < 4700
    assert 1000 <= result["updates"] <= (result["steps"] - 500) / 4


def test_it_learns(result):
    # A step costs its miss, which is 0.25 on average for the middle action.
    assert (own := result["best"]["env_reward"]) > 5 * -0.08
    assert result["best"]["shaping_reward"] == pytest.approx(2 * (own + 5))


def test_the_zoo_holds_the_best_and_the_last_checkpoint(user, result):
    entries = user.json("zoo", "list", "run")
    assert result["best"] in entries
    assert (entries[-1]["steps"], entries[-1]["episodes"]) == (result["steps"], 10)
    assert (entries[-1]["length"], entries[-1]["fall_rate"]) == (5, None)


def test_status_and_the_progress_file_tell_how_it_ended(user, result):
    status = user.json("status", "run")
    assert (status["running"], status["actors"], status["address"]) == (False, [], None)
    last = json.loads((user.folder / "run/progress.jsonl").read_text().splitlines()[-1])
    for figures in (status, last):
        assert (figures["steps"], figures["updates"]) == (result["steps"], result["updates"])
        assert figures["replay_size"] == result["steps"]
    assert "torch" in json.loads((user.folder / "run/run.json").read_text())["versions"]
    assert "envs: 8" in (user.folder / "run/config.yaml").read_text()
    (events,) = (user.folder / "run/tensorboard").iterdir()
    assert b"critic_loss" in events.read_bytes()


def test_a_fetched_model_reproduces_its_score_in_another_process(user, fetched):
    command = [sys.executable, "-c", PLAIN_LOOP, "last.safetensors", json.dumps(fetched["seeds"])]
    score = float(subprocess.check_output(command, cwd=user.folder))
    assert score == pytest.approx(fetched["env_reward"], rel=1e-9)


def test_evaluate_imports_only_the_code_that_the_user_names(user, fetched):
    line = user.refused("evaluate", "last.safetensors")
    assert "--env toy_envs:Aim-v0" in line
    named = ["--env", "toy_envs:Aim-v0", "--set", "env.shaping=toy_envs:doubled"]
    assert "env.wrappers" in user.refused("evaluate", "last.safetensors", *named)

    named += ["--set", "env.wrappers=[{name: 'toy_envs:Offset', kwargs: {by: 1}}]"]
    models = ["last.safetensors", min((user.folder / "run/checkpoints").iterdir())]
    again, _ = user.json("evaluate", *models, "--seed", fetched["seeds"][0], *named)
    assert again["shaping_reward"] == pytest.approx(fetched["shaping_reward"], rel=1e-9)


def test_fetch_replaces_its_own_models_and_no_other_file(user, fetched):
    (notes := user.folder / "notes.txt").write_text("mine")
    assert "--force" in user.refused("zoo", "fetch", "run", "--out", "notes.txt")
    assert notes.read_text() == "mine"
    for by in ("shaping_reward", "env_reward"):
        assert (
            by in user.json("zoo", "fetch", "run", "--out", "m.safetensors", "--by", by)["records"]
        )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("train", "say what to train"),
        ("train --env Pendulm-v1", "did you mean Pendulum-v1?"),
        ("train --env Pendulum-v1 --algo tdd3", "did you mean td3?"),
        ("train --env Pendulum-v1 --minuts 3", "--minutes"),
        ("train --env Pendulum-v1 --set zoo.kep=1", "did you mean zoo.keep?"),
        ("train --env Pendulum-v1 --set learner.replay_capacity=1e12", "GiB, and this machine's"),
        ("train --env Pendulum-v1 --run-dir .", "is not empty, and is no footfall run"),
        ("train --env Pendulum-v1 --run-dir run", 'env.id is "toy_envs:Aim-v0", not "Pendulum-v1"'),
        ("train --run-dir run --set algorithm.critic.hidden=[8]", "algorithm.critic.hidden is"),
        ("status nowhere", "neither a run directory nor HOST:PORT"),
        ("scale run 2", "not running"),
        ("zoo fetch run --out x --by falls", "did you mean fall_rate?"),
        ("zoo fetch run --out x --by fall_rate", "no model holds"),
        ("zoo fetch run --out . --force", "is a directory"),
        ("evaluate aim.yaml", "no model file"),
    ],
)
def test_wrong_input_is_refused_in_one_line_and_changes_nothing(user, result, arguments, words):
    def files():
        found = (file for file in user.folder.rglob("*") if "__pycache__" not in file.parts)
        return {file: file.is_file() and file.read_bytes() for file in found}

    before = files()
    assert words in user.refused(*arguments.split())
    assert files() == before
