from contextlib import closing

import numpy as np
import pytest

import footfall
from footfall.actors.watched import WatchedSimulator
from footfall.core.model_file import Header, Model
from footfall.core.recipe import AlgorithmConfig
from footfall.core.rollout_file import encode_rollout
from footfall.core.rollouts import Rollout
from footfall.sims.task import describe


@pytest.fixture
def save_rollout(tmp_path):
    """Saves episodes of random actions as `footfall rollout` would; gives the file and them."""

    def save_rollout(env, steps, seeds=(0,), size=0.2, past_termination=False):
        spaces, episodes = describe([env]).spaces, {}
        rollout = Rollout(keep=True, past_termination=past_termination)
        with closing(WatchedSimulator(env, spaces, rollout)) as simulator:
            for seed in seeds:
                simulator.reset(seed)
                drawn = np.random.default_rng(seed).uniform(
                    -size, size, (steps, spaces.action_size)
                )
                for action in spaces.to_env(drawn.astype(np.float32)):
                    if simulator.running:
                        simulator.step(action)
                episodes[seed] = simulator.episode().trajectory
        return write_rollout(tmp_path / "saved.safetensors", env, spaces, episodes), episodes

    return save_rollout


def write_rollout(path, env, spaces, episodes):
    path.write_bytes(encode_rollout(Model(Header(env, spaces, AlgorithmConfig()), {}), episodes))
    return path


@pytest.fixture
def save_actions(tmp_path):
    def save_actions(actions):
        np.save(path := tmp_path / "actions.npy", actions)
        return path

    return save_actions


@pytest.fixture(scope="session")
def replay():
    """From a step to the end, each step's state, pose, reward, observation and info."""

    def replay(env, start):
        env.reset(seed=start, options={"reset_step": start})
        rows = []
        for step in range(start, len(env.reference)):
            observation, reward, lost, ended, info = env.step(env.reference.actions[step])
            assert (lost, ended) == (False, step == len(env.reference) - 1)
            rows.append((env.body.save(), env.body.pose(), reward, observation, info))
        return rows

    return replay


@pytest.fixture(scope="session")
def assert_exact(replay):
    """Later starts give, bit for bit, what the earliest does, and that is the reference."""

    def assert_exact(env, starts):
        reference, first = env.reference, min(starts)
        whole = replay(env, first)
        for start in sorted(set(starts) - {first}, reverse=True):
            observation, _ = env.reset(options={"reset_step": start})
            assert observation.tobytes() == whole[start - first - 1][3].tobytes()
            for ours, theirs in zip(replay(env, start), whole[start - first :], strict=True):
                assert ours[0].tobytes() == theirs[0].tobytes()
                assert ours[3].tobytes() == theirs[3].tobytes()
                assert ours[4]["simulator_reward"] == theirs[4]["simulator_reward"]
        assert [row[0].tobytes() for row in whole] == [
            state.tobytes() for state in reference.states[first + 1 :]
        ]
        assert [row[2] for row in whole] == reference.rewards[first:].tolist()
        return whole

    return assert_exact


@pytest.fixture(scope="session")
def refusal():
    def refusal(*arguments, **settings):
        with pytest.raises(footfall.InputError) as caught:
            footfall.track(*arguments, **settings)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal
