"""Whatever is done to a file or a message, it reads back right or is refused."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import footfall
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig, NetworkConfig
from footfall.core.records import Chunk, Label, Transitions
from footfall.core.spaces import Spaces
from footfall.core.wire import MalformedChunkError, decode_chunk, encode_chunk, to_plain
from footfall.learner.checkpoints import Checkpoint, Checkpoints, Counters
from footfall.learner.journal import Journal

SPACES = Spaces.flat(3, 2)
MODEL = Model.of(Policy(SPACES, AlgorithmConfig(actor=NetworkConfig((4,)))), EnvConfig("An-v0"))


def chunk(sequence, rows, **changes):
    rng = np.random.default_rng(sequence)
    columns = {
        "episode": rng.integers(3, size=rows),
        "observation": rng.random((rows, 3), np.float32),
        "action": rng.random((rows, 2), np.float32),
        "reward": rng.random(rows, np.float32),
        "next_observation": rng.random((rows, 3), np.float32),
        "terminated": rng.random(rows) < 0.5,
    }
    return Chunk(Label("run", "life", sequence, 0, 0, 0), Transitions(**columns | changes))


@st.composite
def damage(draw, data):
    """The data cut short or with a stretch overwritten, and the offsets that differ."""
    start = draw(st.integers(0, len(data) - 1))
    if draw(st.booleans()):
        return data[:start], range(start, len(data))
    masks = draw(st.lists(st.integers(1, 255), min_size=1, max_size=min(30, len(data) - start)))
    stretch = bytes(byte ^ mask for byte, mask in zip(data[start:], masks, strict=False))
    return data[:start] + stretch + data[start + len(masks) :], range(start, start + len(masks))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=8), st.data())
def test_a_journal_gives_back_exactly_the_chunks_that_damage_did_not_touch(sizes, data):
    with tempfile.TemporaryDirectory() as folder:
        journal, written, start = Journal(Path(folder), segment_rows=100), [], 0
        for sequence, rows in enumerate(sizes):
            journal.append(encoded := encode_chunk(chunk(sequence, rows)), rows)
            (segment,) = journal.segments()
            written.append((sum(sizes[:sequence]), encoded, start, start := segment.stat().st_size))
        damaged, hit = data.draw(damage(segment.read_bytes()))
        segment.write_bytes(damaged)
        read = [(at, encode_chunk(each)) for at, each in Journal(Path(folder)).read(SPACES)]
    assert read == [(at, it) for at, it, a, b in written if b <= hit.start or a >= hit.stop]


@given(st.data())
def test_any_damage_to_a_checkpoint_is_noticed(data):
    with tempfile.TemporaryDirectory() as folder:
        checkpoints = Checkpoints(Path(folder))
        for updates in 1, 2:
            state = {"moments": np.full(9, updates, np.float32)}
            checkpoints.write(Checkpoint(f"{updates:06d}", MODEL, state, Counters(updates=updates)))
        assert checkpoints.newest_whole().counters.updates == 2
        file = checkpoints.folder / "000002.safetensors"
        file.write_bytes(data.draw(damage(file.read_bytes()))[0])
        whole = checkpoints.newest_whole()
    assert (whole.counters.updates, whole.tensors["moments"].tolist()) == (1, [1] * 9)


@given(damage(encode_chunk(chunk(0, 4))))
def test_a_damaged_message_is_refused_or_is_a_sound_chunk(damaged):
    try:
        steps = decode_chunk(damaged[0], SPACES).transitions
    except MalformedChunkError:
        return
    table = np.column_stack([steps.observation, steps.action, steps.reward, steps.next_observation])
    assert table.shape == (4, 9)
    assert np.isfinite(table).all()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"observation": np.zeros((4, 5), np.float32)}, r"observation is float32\[4, 5\]"),
        ({"action": np.zeros((4, 2))}, "action is float64"),
        ({"reward": np.zeros(3, np.float32)}, r"reward is float32\[3\]"),
        ({"reward": np.full(4, 1e30, np.float32)}, "reward is beyond"),
        ({"next_observation": np.full((4, 3), np.nan, np.float32)}, "is not finite"),
        ({"episode": np.array(1)}, "episode|no chunk"),
    ],
)
def test_a_chunk_of_the_wrong_kind_is_refused_with_the_reason(changes, words):
    with pytest.raises(MalformedChunkError, match=words):
        decode_chunk(encode_chunk(chunk(0, 4, **changes)), SPACES)


def loads_or_is_refused(data):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        for load in lambda: footfall.load(file.name), lambda: Model.decode(data).policy():
            try:
                policy = load()
            except InputError as refusal:
                assert "\n" not in str(refusal)  # noqa: PT017
            else:
                assert policy.spaces.to_env(policy.decide(np.zeros((1, 3), np.float32))).size == 2


def with_header(path, value):
    plain = part = to_plain(MODEL.header)
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    return MODEL.encode(footfall=json.dumps(plain))


def paths(plain, path=()):
    keys = plain if isinstance(plain, dict) else range(len(plain)) if type(plain) is list else ()
    return [found for key in keys for found in [(*path, key), *paths(plain[key], (*path, key))]]


@given(damage(MODEL.encode()))
def test_a_damaged_model_loads_or_is_refused_in_one_line(damaged):
    loads_or_is_refused(damaged[0])


@pytest.mark.parametrize("value", [None, -1, 0, 2**62, 10**30, "text", [], [-3], [10**30], {}])
def test_no_value_in_a_models_header_gets_a_traceback(value):
    for path in paths(to_plain(MODEL.header)):
        loads_or_is_refused(with_header(path, value))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (MODEL.encode()[:-1], "is cut short"),
        (b"", "is cut short"),
        (b"PK\x03\x04" + bytes(100), "is no model file"),
        (safetensors.numpy.save({"weight": np.zeros(3)}), "no footfall model"),
        (safetensors.torch.save({"model.w": torch.zeros(3).bfloat16()}), "no footfall model"),
        (MODEL.encode(footfall="[" * 100_000), "no footfall model"),
        (with_header(["format"], 2), "model format 2: upgrade"),
        (with_header(["algorithm", "actor", "hidden"], [10**6] * 3), "do not fit"),
        (with_header(["algorithm", "actor", "hidden"], [10**30]), "cannot exist"),
        (with_header(["algorithm", "actor", "hidden"], [1] * 10**6), "more layers than"),
        (with_header(["algorithm", "heads"], 10**9), "do not fit"),
        (MODEL.encode({"model.actor.out.bias": np.full((1, 1, 4), np.nan)}), "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model_is_refused_with_the_reason(tmp_path, data, words):
    (file := tmp_path / "model.safetensors").write_bytes(data)
    with pytest.raises(InputError, match=words):
        footfall.load(file)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (file := tmp_path / "model.safetensors").open("wb") as sparse:
        sparse.truncate(2**31 + 1)
    with pytest.raises(InputError, match="larger than a model can be"):
        footfall.load(file)
