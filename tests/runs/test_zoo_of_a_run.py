"""One real run, whose evaluator screens, duels, logs and films."""

import json

import imageio_ffmpeg
import pytest

import footfall
from footfall.evaluator.zoo import Zoo

SETTINGS = """
env: {id: Reacher-v5, time_limit: 20}
stop: {steps: 1200}
actors: {count: 1}
algorithm: {batch_size: 32, actor: {hidden: [16]}, critic: {hidden: [16]}}
learner: {warmup_steps: 200, updates_per_step: 1, checkpoint_seconds: 0.2}
evaluation: {cpu_share: 1, workers: 1, videos: 1, video_of: scored, video_steps: 6}
"""


@pytest.fixture(scope="module")
def zoo(lasting_user):
    (lasting_user.folder / "reach.yaml").write_text(SETTINGS)
    lasting_user.json("train", "reach.yaml", "--run-dir", "run")
    return Zoo(lasting_user.folder / "run")


def test_the_best_model_earns_its_score_and_its_logged_returns_again(zoo):
    best, env = zoo.find(), footfall.make("Reacher-v5")
    policy, returns = footfall.load(zoo.file(best.id)), dict.fromkeys(best.seeds, 0.0)
    for seed in best.seeds:
        observation, _ = env.reset(seed=seed)
        for _ in range(20):
            observation, reward, *_ = env.step(policy.act(observation))
            returns[seed] += reward
    assert sum(returns.values()) / 10 == pytest.approx(best.env_reward)
    lines = map(json.loads, (zoo.folder / "episodes.jsonl").read_text().splitlines())
    own = (line for line in lines if (line["model"], line["part"]) == (best.id, "fixed"))
    assert {line["seed"]: line["env_reward"] for line in own} == pytest.approx(returns)


def test_the_last_checkpoint_is_scored_in_full_and_its_duel_is_over(zoo):
    last = zoo.find(id="last")
    assert (last.steps >= 1200, last.episodes, last.contested) == (True, 10, ())


def test_one_short_video_stays_and_it_is_a_record_holders(zoo):
    (video,) = (zoo.folder / "videos").iterdir()
    assert zoo.find(id=video.stem).records
    assert 2 <= imageio_ffmpeg.count_frames_and_secs(video)[0] <= 7
