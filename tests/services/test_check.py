import json
import subprocess
import sys
from math import ceil

import pytest

import footfall
from footfall.core import machine
from footfall.services.check.words import in_words

FLAWED = "flawed_envs:Flawed-v0"
TINY = {"algorithm.batch_size": 4, "algorithm.actor.hidden": [4], "algorithm.critic.hidden": [4]}


def check(env=FLAWED, settings=None, steps=100, seconds=1e6, **kwargs):
    """Bounded by steps and not by time, so that a slow machine finds the same."""
    settings = TINY | {"learner.device": "cpu", "env.kwargs": kwargs} | (settings or {})
    return footfall.check(env=env, set=settings, steps=steps, seconds=seconds)


def found(result):
    return {finding.code: finding.level for finding in result.findings}


@pytest.fixture(autouse=True)
def few_updates(monkeypatch):
    monkeypatch.setattr("footfall.services.check.costs.MOST_UPDATES", 4)


def test_a_sound_env_passes_with_the_scales_that_it_was_written_to_have():
    result = check(settings={"learner.replay_capacity": 1000})
    assert (found(result), result.deterministic) == ({}, True)
    assert (result.speed.steps, result.speed.episodes) == (100, 10)
    scales = {scale.name: scale for scale in result.scales}
    reward, action, observation = scales["reward"], scales["action"], scales["observation"]
    assert (reward.least, reward.most) == (2, 20)
    assert reward.most_std == pytest.approx(2 * (99 / 12) ** 0.5)  # of the numbers from 1 to 10
    assert (scales["return"].least, scales["length"].most) == (110, 10)
    assert -3 <= action.least < -2.5 < 2.5 < action.most <= 3
    assert (observation.size, observation.constant, observation.most) == (3, 1, 500)
    assert result.memory.transitions == 1000 * 4 * (3 + 1 + 1 + 3 + 1)


@pytest.mark.parametrize(
    ("flaw", "expected", "words"),
    [
        ("unbounded", {"spaces": "error"}, "bounds must be finite"),
        ("huge-actions", {"action-bounds": "warning"}, "1e+09"),
        ("out-of-space", {"out-of-space": "warning"}, "Value 1 ran from 0 to 10"),
        ("reused", {"reused-buffer": "warning"}, "overwrites observation"),
        ("float64", {"gymnasium": "warning"}, "not within the observation space"),
        ("unseeded", {"not-deterministic": "warning"}, "differ at the reset"),
        ("wear", {"incomplete-reset": "warning"}, "differ at step 3"),
        ("shared", {"shared-state": "error"}, "changes at step 1"),
        ("one-start", {"seed-ignored": "warning"}, "the same 10 steps"),
        ("terminates", {"limit-as-termination": "warning"}, "at step 7 exactly"),
        ("sparse", {"constant-reward": "warning"}, "was 0 on all 100 steps"),
        ("frozen", {"constant-observation": "warning", "seed-ignored": "warning"}, "never changed"),
    ],
)
def test_each_flaw_is_named_and_no_other(flaw, expected, words):
    result = check(flaw=flaw)
    # Newer versions of Gymnasium's checker see some of these too.
    assert found(result) in (expected, expected | {"gymnasium": "warning"})
    assert words in " ".join(in_words(result).split())
    assert result.passes() == ("error" not in expected.values())
    assert not result.passes(strict=True)
    assert (result.deterministic is False) == (flaw in ("unseeded", "wear", "shared"))


def test_a_leak_is_found():
    assert found(check(flaw="leak", steps=210)) == {"leak": "warning"}


@pytest.mark.parametrize(
    ("env", "settings", "expected"),
    [
        ("flawed_envs:Endless-v0", {}, {"no-time-limit": "warning"}),
        ("flawed_envs:Endless-v0", {"env.time_limit": 5}, {}),
        (FLAWED, {"algorithm.normalise_observations": False}, {"large-observation": "warning"}),
        (FLAWED, {"learner.replay_capacity": 10**13}, {"memory": "error"}),
        ("CartPole-v1", {"algo": "ppo"}, {}),
        ([FLAWED, "flawed_envs:Endless-v0"], {"env.time_limit": 5}, {}),
    ],
)
def test_settings_count(env, settings, expected):
    assert found(check(env, settings)) == expected


@pytest.mark.parametrize(
    ("fault", "at", "words"),
    [
        ("nan", 3, "2 sound steps: faulty_envs:Faulty-v0: observation is not finite"),
        ("nan-reward", 1, "its reward is nan"),
        ("exception", 0, "the integrator gave up"),
    ],
)
def test_a_fault_is_one_error_that_names_its_cause(fault, at, words):
    result = check("faulty_envs:Faulty-v0", fault=fault, at=at)
    (error,) = (finding for finding in result.findings if finding.level == "error")
    assert error.code == "fault"
    assert words in error.problem
    assert ("faulty_envs.py" in error.trace) == (fault == "exception")


def test_a_slow_env_gets_few_steps_and_the_actors_that_its_learner_can_serve(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 3)
    result = check(steps=5000, seconds=0.1, sleep=0.03)
    assert (result.speed.kind, result.speed.steps) == ("slow", 3)
    pace = result.pace
    assert (pace.updates_per_step, pace.envs, pace.actors) == (2, 1, 3)
    supply = 2 * pace.actor_steps_per_second  # of updates, by one actor
    assert pace.actors_worth_having == ceil(1 / pace.update_seconds / supply)


def test_the_command_gives_json_and_a_status_for_scripts(user):
    options = "--env", FLAWED, "--set=env.kwargs.flaw=sparse", "--steps=20", "--seconds=0.5"
    done = user.run("check", *options, "--strict", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["passed"]) == (1, False)
    assert [finding["code"] for finding in result["findings"]] == ["constant-reward"]
    assert "--env" in user.refused("check")


def test_a_hang_in_native_code_ends_the_process_and_shows_where():
    program = """if True:
        import ctypes
        from footfall.services.check.watchdog import exiting_on_a_hang
        def stuck_step():
            ctypes.PyDLL(None).pause()
        with exiting_on_a_hang(0.1):
            stuck_step()
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert done.returncode == 1
    assert b"stuck_step" in done.stderr
