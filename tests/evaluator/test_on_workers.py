"""The evaluator on a real worker and a real simulator, with policies that barely differ."""

import json
import threading
from dataclasses import replace

import imageio_ffmpeg
import pytest
import torch

import footfall
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.records import Broadcast
from footfall.core.wire import Topic
from footfall.evaluator.zoo import Zoo
from footfall.services import roles
from footfall.services.ray_start import ray_session
from footfall.services.settings.sources import Sources
from footfall.sims.task import describe

SETTINGS = {
    "env": {"id": "Reacher-v5", "time_limit": 20},
    "evaluation": {"cpu_share": 1, "workers": 1, "videos": 1, "video_steps": 4},
}
IDS = tuple(f"{number:06d}" for number in range(1, 7))


class UntilIdle(threading.Event):
    def wait(self, timeout=None):
        self.set()


def returns_of(policy, seed):
    env, total = footfall.make("Reacher-v5"), 0.0
    observation, _ = env.reset(seed=seed)
    for _ in range(20):
        observation, reward, *_ = env.step(policy.act(observation))
        total += reward
    return total


def test_scores_duels_and_a_video_are_those_of_the_models(tmp_path, memory_hub):
    config = Sources(None, (SETTINGS,)).config()
    spaces = describe(config.stage_envs).spaces
    torch.manual_seed(0)
    base = Model.of(Policy(spaces, config.algorithm), config.env)
    models = {}
    for id in IDS:
        weights = base.weights | {
            name: array + 0.003 * torch.randn(array.shape).numpy()
            for name, array in base.weights.items()
            if name.startswith("actor")
        }
        models[id] = replace(base, weights=weights).with_header(origin=Origin("a-run", id))
    orders = Broadcast("a-run", "scoring", 0, 1, 1, 0, True, 0, 0, {}, {}, IDS, "")
    Topic(memory_hub, Broadcast).post(orders)
    with ray_session(config.ray):
        setup = roles.worker_setup(config, 0)
        with roles.evaluator(config, tmp_path, setup, memory_hub, lambda _, id: models[id]) as it:
            it.run(UntilIdle())
    assert it.report.failure is None
    assert it.report.latest.id == IDS[-1]

    best = (zoo := Zoo(tmp_path)).find()
    again = [returns_of(footfall.load(zoo.file(best.id)), seed) for seed in best.seeds]
    assert sum(again) / 10 == pytest.approx(best.env_reward)

    lines = map(json.loads, (zoo.folder / "episodes.jsonl").read_text().splitlines())
    duels = [line for line in lines if line["part"] == "duel"]
    assert any(line["model"] != line["challenger"] for line in duels)
    for line in duels:
        expected = returns_of(models[line["model"]].exact_policy(), line["seed"])
        assert line["env_reward"] == pytest.approx(expected)

    assert best.id != IDS[0]  # whose video must have gone
    (video,) = (zoo.folder / "videos").iterdir()
    assert video.name == f"{best.id}.mp4"
    assert 2 <= imageio_ffmpeg.count_frames_and_secs(video)[0] <= 5
