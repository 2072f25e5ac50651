import math
from pathlib import Path

import pytest

from footfall.core.errors import InputError
from footfall.core.wire import to_plain
from footfall.services.settings import reference, yaml_text
from footfall.services.settings.sources import PRESETS, Sources, assignments

TEXT = """\
env:
  id: Hopper-v5
  kwargs: {healthy_z_range: [0.7, .inf], terminate_when_unhealthy: no, name: 'no', xml: None}
run_dir: 2031-05-01
algorithm: {actor_rate: 3e-4}
learner: {replay_capacity: 1e6}
stop: {steps: 1_000_000}
"""


def from_file(tmp_path, data, *sets):
    (file := tmp_path / "mes réglages.yaml").write_bytes(data)
    return Sources(str(file), assignments(sets)).config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_means_what_it_looks_like(tmp_path, encoding, newline):
    config = from_file(tmp_path, TEXT.replace("\n", newline).encode(encoding))
    assert config.env.kwargs == {
        "healthy_z_range": [0.7, math.inf],
        "terminate_when_unhealthy": False,
        "name": "no",
        "xml": None,
    }
    assert (config.run_dir, config.algorithm.actor_rate) == ("2031-05-01", 0.0003)
    assert config.learner.replay_capacity == config.stop.steps == 10**6


def test_json_with_escapes_is_a_config(tmp_path):
    assert from_file(tmp_path, rb'{"run_dir": "\u00e9\ud83e\uddb6"}').run_dir == "é🦶"


def test_a_stored_config_reads_back_the_same(tmp_path):
    config = from_file(tmp_path, TEXT.encode())
    assert from_file(tmp_path, yaml_text.dump(to_plain(config)).encode()) == config


def test_options_go_over_the_file_which_goes_over_its_preset(tmp_path):
    text = b"preset: pendulum\nseed: 4\nactors: 2\ncurriculum: [{steps: 5}, {steps: 6}]"
    config = from_file(
        tmp_path, text, "seed=5", "curriculum.1.steps=7", "env.wrappers=[ClipAction]"
    )
    assert (config.env.id, config.seed, config.actors.count) == ("Pendulum-v1", 5, 2)
    assert [stage.steps for stage in config.curriculum] == [5, 7]
    assert config.env.wrappers[0].name == "ClipAction"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("algorithm: {bach_size: 3}", "algorithm.bach_size; did you mean algorithm.batch_size"),
        ("batch_size: 3", "did you mean algorithm.batch_size"),
        ("curriculum: [{step: 3}]", r"curriculum.0.step; did you mean curriculum\[\].steps"),
        ("algo: SAC", "algorithm.name cannot be 'SAC'; did you mean sac"),
        ("learner: {device: gpu}", "learner.device cannot be 'gpu'"),
        ("actors: 0", "actors.count cannot be 0: it should be greater than or equal to 1"),
        ("steps: 1.5", "stop.steps cannot be 1.5"),
        ("minutes: .nan", "stop.minutes cannot be nan"),
        ("learner: {warmup_steps: 9, replay_capacity: 8}", "more than the replay holds"),
        ("seed: 1\nseed: 2", 'line 2: found duplicate key "seed"'),
        ("env:\n\tid: x", "line 2"),
        ("env: {kwargs: {gains: {0: 1.5}}}", "the key 0 must be text"),
        ("- a list", "must hold settings"),
        ("preset: pendulm", "did you mean pendulum"),
        ("seed: !!python/object/apply:os.getpid []", "line 1"),
        ("#" * 300_000, "larger than a config can be"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_one_line_that_names_it(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        from_file(tmp_path, text.encode())
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("preset", sorted(file.stem for file in PRESETS.iterdir()))
def test_each_preset_is_valid_and_documented(preset):
    assert Sources(preset).config().env.id
    assert f"`{preset}`" in (Path(__file__).parents[2] / "docs/config.md").read_text()


def test_the_config_reference_is_current():
    assert reference.table() in (Path(__file__).parents[2] / "docs/config.md").read_text()
