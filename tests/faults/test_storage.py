"""Torn segments, corrupt checkpoints, a full disk and a diverged learner."""

import errno
import resource
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

from footfall.core.errors import RunError
from footfall.core.model_file import Model
from footfall.core.reports import ActorsReport
from footfall.core.wire import WEIGHTS, Topic, decode_chunk
from footfall.learner import intake
from footfall.learner.loop import Learner
from footfall.learner.requests import Requests

ROWS = 7  # in each chunk; a segment closes after 8 chunks


@pytest.fixture
def training(reopen):
    return reopen()


@pytest.fixture
def chunks(training, stream):
    return list(islice(stream(training, width=1), 30))


def held(training):
    batch = training.feed.replay.sample(1, 20_000, torch.Generator().manual_seed(0))
    return set(map(tuple, batch.observation[0].tolist()))


def observations(training, chunks):
    decoded = (decode_chunk(chunk, training.spaces).transitions for chunk in chunks)
    return {tuple(row) for steps in decoded for row in steps.observation.tolist()}


def flip(file, offset):
    data = bytearray(file.read_bytes())
    data[offset] ^= 1
    file.write_bytes(data)


def train_and_save(training, chunks):
    training.take_in(chunks)
    training.update(seconds=600)
    training.save(must_be_scored=True)


@pytest.mark.parametrize("tail", [b"", bytes(4096)], ids=["cut", "zeroed"])
def test_a_torn_chunk_is_dropped_and_taken_again_from_its_actor(
    training, chunks, reopen, tmp_path, caplog, tail
):
    training.take_in(chunks[:12])
    last = max((tmp_path / "run/replay").iterdir())
    last.write_bytes(last.read_bytes()[:-40] + tail)
    resumed = reopen()
    assert f"{last} is torn" in caplog.text
    assert (resumed.steps, resumed.intake.received) == (11 * ROWS, {"life": 11})
    resumed.take_in(chunks)
    assert len(reopen().feed) == 30 * ROWS
    assert held(reopen()) == observations(training, chunks)


def test_damage_inside_a_segment_costs_one_chunk(training, chunks, reopen, tmp_path):
    training.take_in(chunks)
    first = min((tmp_path / "run/replay").iterdir())
    flip(first, first.read_bytes().index(chunks[2]) + len(chunks[2]) - 20)
    resumed = reopen()
    assert held(resumed) == observations(training, chunks[:2] + chunks[3:])
    assert resumed.steps == 30 * ROWS


def test_a_power_cut_that_empties_the_last_segments_endangers_no_later_chunk(
    training, chunks, reopen, tmp_path
):
    training.take_in(chunks[:17])
    for segment in sorted((tmp_path / "run/replay").iterdir())[1:]:
        segment.write_bytes(b"")
    resumed = reopen(**{"learner.replay_capacity": 2000})
    resumed.take_in(chunks[8:])
    resumed = reopen(**{"learner.replay_capacity": 14 * ROWS})
    resumed.save()
    assert held(reopen()) >= observations(training, chunks[-14:])


def test_what_a_killed_learner_wrote_is_synced_before_it_is_acknowledged(
    training, chunks, reopen, tmp_path, monkeypatch
):
    training.take_in(chunks)
    monkeypatch.setattr(intake, "sync", (synced := set()).add)
    reopen().intake.sync()
    assert synced >= set((tmp_path / "run/replay").iterdir())


@pytest.mark.parametrize("damage", ["cut", "tensor", "name", "empty"])
def test_a_corrupt_checkpoint_gives_way_to_the_one_before(
    training, chunks, reopen, tmp_path, caplog, damage
):
    train_and_save(training, chunks[:4])
    train_and_save(training, chunks[4:8])
    data = (file := tmp_path / "run/checkpoints/000002.safetensors").read_bytes()
    if damage in ("cut", "empty"):
        file.write_bytes(data[: 1000 * (damage == "cut")])
    else:
        flip(file, -5000 if damage == "tensor" else data.index(b"state.updates") + 12)
    resumed = reopen()
    assert f"{file} is damaged" in caplog.text
    assert (resumed.steps, resumed.updates, resumed.updates_owed) == (56, 7, 14)
    resumed.save()
    assert resumed.newest.checkpoint == "000003"


def test_without_a_whole_checkpoint_it_learns_anew_from_the_replay(
    training, chunks, reopen, tmp_path, caplog
):
    train_and_save(training, chunks[:8])
    for file in (tmp_path / "run/checkpoints").iterdir():
        flip(file, -1)
    resumed = reopen()
    assert "no checkpoint is whole" in caplog.text
    assert (len(resumed.feed), resumed.updates, resumed.updates_owed) == (56, 0, 21)


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_chunk_or_checkpoint_that_does_not_fit_on_the_disk_harms_nothing(
    training, chunks, reopen, tmp_path
):
    with files_limited_to(int(3.5 * len(chunks[0]))):
        with pytest.raises(OSError, match="too large"):
            training.take_in(chunks)
        with pytest.raises(OSError, match="too large"):
            training.save()
    assert training.intake.watermarks()[0] == {"life": 3}
    assert [file.name for file in (tmp_path / "run/checkpoints").iterdir()] == [
        "000000.safetensors"
    ]
    reopen().take_in(chunks)
    resumed = reopen()
    assert (resumed.steps, held(resumed)) == (30 * ROWS, observations(training, chunks))


def test_a_diverged_learner_publishes_and_overwrites_nothing(
    training, chunks, reopen, memory_hub, tmp_path
):
    train_and_save(training, chunks[:4])
    saved = {file: file.read_bytes() for file in (tmp_path / "run/checkpoints").iterdir()}
    rash = reopen(**{"algorithm.actor_rate": 1e30, "algorithm.critic_rate": 1e30, "minutes": 1})
    memory_hub.chunks += chunks
    published, post = [], memory_hub.post
    memory_hub.post = lambda topic, notice: (
        published.append(Model.decode(notice)) if topic == WEIGHTS else post(topic, notice)
    )
    with pytest.raises(RunError, match="diverged"):
        Learner(rash, memory_hub, Requests(1), "").train()
    with pytest.raises(RunError, match="diverged"):
        rash.save()
    rash.algorithm.actor.out.bias.detach().fill_(torch.nan)  # the critics went first
    with pytest.raises(RunError, match="diverged"):
        rash.model()
    assert published
    assert all(np.isfinite(array).all() for each in published for array in each.weights.values())
    assert {file: file.read_bytes() for file in (tmp_path / "run/checkpoints").iterdir()} == saved

    train_and_save(calm := reopen(), [])
    assert (calm.steps, calm.updates) == (30 * ROWS, (30 * ROWS - 14) // 2)


def test_a_restarted_learner_does_not_count_its_actors_episodes_again(reopen, memory_hub):
    training = reopen(minutes=0.005)
    training.episodes = 50
    Topic(memory_hub, ActorsReport).post(ActorsReport(episodes=50, drained=True))
    Learner(training, memory_hub, Requests(1), "").train()
    assert training.episodes == 50


@pytest.mark.parametrize("whole", [0, 1], ids=["none is whole", "the last stage's are lost"])
def test_a_curriculum_keeps_its_stage_and_replay_without_that_stages_checkpoints(
    reopen, stream, tmp_path, whole
):
    settings = {"curriculum": [{"steps": 28}, {"steps": 500}]}
    training = reopen(**settings)
    train_and_save(training, islice(stream(training, width=1), 4))
    training.advance()
    train_and_save(training, later := list(islice(stream(training, "later", width=1), 5)))
    for file in sorted((tmp_path / "run/checkpoints").iterdir())[whole:]:
        flip(file, -1)
    reopen(**settings).save()
    resumed = reopen(**settings)
    assert (resumed.curriculum.stage, resumed.curriculum.last_step) == (1, 28 + 500)
    assert (resumed.steps, held(resumed)) == (9 * ROWS, observations(training, later))


def test_a_read_error_is_not_taken_for_damage(training, chunks, reopen, monkeypatch):
    def unreadable(file):
        if file.suffix == ".safetensors":
            raise OSError(errno.EIO, "Input/output error")
        return read(file)

    read = Path.read_bytes
    train_and_save(training, chunks[:8])
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", unreadable)
        with pytest.raises(RunError, match=r"cannot read .*000001.*Input/output error"):
            reopen()
    assert reopen().updates == 21
