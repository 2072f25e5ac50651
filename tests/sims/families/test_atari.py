import numpy as np
import pytest
from family_marks import marks

import footfall
from footfall.core.env_config import EnvConfig
from footfall.sims.factory import make

pytestmark = marks("ALE/")


@pytest.mark.parametrize("env_id", ["ALE/Pong-v5", "PongNoFrameskip-v4"])
def test_a_step_is_four_frames_and_an_observation_four_steps(env_id):
    env = make(EnvConfig(env_id, time_limit=30))
    before, start = env.reset(seed=0)
    for step in range(1, 31):
        observation, _, _, truncated, info = env.step(np.array(2))
        assert (observation.shape, observation.dtype) == ((4, 84, 84), np.uint8)
        np.testing.assert_array_equal(observation[:3], before[1:])
        assert info["episode_frame_number"] - start["episode_frame_number"] == 4 * step
        assert truncated == (step == 30)
        before = observation
    assert not np.array_equal(observation[0], observation[3])


def test_the_consoles_memory_is_not_preprocessed():
    observation, _ = footfall.make("ALE/Pong-v5", obs_type="ram").reset(seed=0)
    assert observation.shape == (128,)
