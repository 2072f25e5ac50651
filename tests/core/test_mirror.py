import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.envs.classic_control import PendulumEnv

from footfall.core.errors import InputError
from footfall.core.mirror import Mirror, Reflection
from footfall.core.model_file import Model


class Swing(PendulumEnv):
    def __init__(self, observed=("cos", "sin", "speed"), least_torque=-2):
        super().__init__()
        self.observed = observed
        self.action_space = gym.spaces.Box(least_torque, 2, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.array([1.0, 0.0])  # always on one side
        return self._get_obs(), {}

    def mirror(self):
        return Mirror(
            Reflection.of(self.observed, {"sin": "-sin", "speed": "-speed"}),
            Reflection.of(["torque"], {"torque": "-torque"}),
        )


gym.register("Swing-v0", Swing, max_episode_steps=4)


def test_names_give_the_map():
    names = ["knee_l", "roll", "left hip", "knee_r", "right hip", "phase", "lr_ratio"]
    reflection = Reflection.of(names, {"roll": "-roll"}, ["phase"])
    image = reflection(torch.tensor([[1, 2, 3, 4, 5, 0.75, 7]]))
    assert image.tolist() == [[4, -2, 5, 1, 3, 0.25, 7]]


@pytest.mark.parametrize(
    ("names", "images", "words"),
    [
        (["knee_l", "hip_r"], {}, "named 'knee_r'"),
        (["roll"], {"rol": "-roll"}, "named 'rol'"),
        (["x_l", "x_r"], {"x_l": "-x_r"}, "twice must change nothing"),
        (["x", "x"], {}, "a different name"),
    ],
)
def test_a_wrong_map_is_refused(names, images, words):
    with pytest.raises(InputError, match=words):
        Reflection.of(names, images)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"env": "Pendulum-v1"}, "declares none"),
        ({"env.kwargs.observed": ["sin", "speed"]}, "for 2 observed values"),
        ({"env.kwargs.least_torque": 0}, "bounds"),
        ({"env.history": 2}, "env.history"),
        ({"algo": "ppo"}, "leave env.mirror off"),
    ],
)
def test_a_mirror_that_does_not_fit_is_refused(new_training, settings, words):
    with pytest.raises(InputError, match=words):
        new_training({"env": "Swing-v0", "env.mirror": True} | settings)


@pytest.mark.parametrize(("mirror", "share"), [(False, 0), (True, 0.5)])
def test_half_of_a_batch_is_mirrored_and_obeys_the_physics(new_training, stream, mirror, share):
    settings = {"algorithm.n_step": 1, "learner.warmup_steps": 1, "learner.updates_per_step": 1}
    training = new_training({"env": "Swing-v0", "env.mirror": mirror} | settings)
    training.take_in([next(stream(training))])
    batches = []
    training.feed._update = lambda batch, train_actor: batches.append(batch)
    training.update(60, most=1)
    statistics = training.algorithm.policy.statistics
    assert (abs(statistics.mean[1]) < 1e-9) == mirror
    (batch,) = batches
    before, after = (
        each / statistics.scale + statistics.shift
        for each in (batch.observation, batch.next_observation)
    )
    assert (before[:, 1] < 0).float().mean() == share
    speed = before[:, 2] + (15 * before[:, 1] + 6 * batch.action[:, 0]) * 0.05  # Pendulum's law
    torch.testing.assert_close(after[:, 2], speed, atol=1e-4, rtol=0)
    assert Model.decode(training.model().encode()).header.spaces == training.spaces
