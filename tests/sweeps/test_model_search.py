import json
import os
import shutil
import time
from pathlib import Path

import pytest

from footfall.core.errors import InputError
from footfall.core.machine import this_process
from footfall.services.model_search import find_models

STORED = Path(__file__).parents[1] / "formats" / "format-1"


@pytest.fixture(scope="module")
def runs(tmp_path_factory, run_at, model_at):
    folder = tmp_path_factory.mktemp("runs")
    run_at(folder / "a", [0] * 5, kept=[1], seed=1)
    run_at(folder / "deep/b", [0] * 2, seed=2, algo="sac", algorithm={"actor": {"hidden": [8]}})
    for number in (9, 10):
        model_at(folder / f"loose/m{number}.safetensors", kwargs={"reward": number})
    (folder / "loose/notes.txt").touch()
    os.mkfifo(folder / "loose/pipe.safetensors")
    (folder / "loose/up").symlink_to(folder)
    return folder


def names(runs, *paths, **options):
    found = find_models([runs / path for path in paths or ["."]], **options)
    short = (str(each.path.relative_to(runs).with_suffix("")) for each in found)
    return " ".join(name.replace("checkpoints/", "").replace("00000", "") for name in short)


def test_each_model_is_found_once_and_in_order(runs):
    everything = "a/0 a/zoo/1 a/2 a/3 a/4 deep/b/0 deep/b/1 loose/m9 loose/m10"
    assert names(runs) == names(runs, "a", ".", "a/checkpoints/../zoo") == everything


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"every": 3}, "a/zoo/1 a/4 deep/b/1 loose/m10"),
        ({"most": 1}, "a/4 deep/b/1 loose/m10"),
        ({"every": 2, "most": 2}, "a/2 a/4 deep/b/1 loose/m10"),
        ({"where": ["algo=sac"]}, "deep/b/0 deep/b/1"),
        ({"where": ["seed=1", "seed=2"], "most": 1}, "a/4 deep/b/1"),
        ({"where": ["seed!=1", "algorithm.name=td3"]}, "loose/m9 loose/m10"),
        ({"where": ["steps>=1e2", "steps<400"], "every": 2}, "a/zoo/1 a/3 deep/b/1"),
        ({"where": ["env.kwargs.reward=9.0"]}, "loose/m9"),
        ({"where": {"algorithm.actor.hidden": (128, 128), "seed": 1}, "most": 1}, "a/4"),
        ({"where": "algorithm.actor.hidden.1>64", "most": 1}, "a/4 deep/b/1 loose/m10"),
    ],
)
def test_models_are_chosen_in_each_run_from_its_newest_back(runs, options, expected):
    assert names(runs, **options) == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"where": ["algorithm.discont=0.9"]}, "did you mean algorithm.discount?"),
        ({"where": ["batch_size=256"]}, "did you mean algorithm.batch_size?"),
        ({"where": ["stpes>5"]}, "did you mean steps?"),
        ({"where": ["env.kwargs.rewrd=9"]}, "did you mean env.kwargs.reward?"),
        ({"where": ["algo=SAC"]}, "algorithm.name is 'sac', 'td3'"),
        ({"where": ["seed"]}, "takes KEY=VALUE"),
        ({"where": ["seed>one"]}, "takes a number"),
        ({"every": 0}, "--every must be at least 1"),
        ({"most": -1}, "--max must be at least 1"),
    ],
)
def test_a_wrong_choice_names_its_cause(runs, options, words):
    with pytest.raises(InputError) as refusal:
        find_models([runs], **options)
    assert words in str(refusal.value)


def test_a_folder_without_models_is_refused(tmp_path):
    with pytest.raises(InputError, match="there is no model"):
        find_models([tmp_path])


def test_a_torn_file_passes_the_filter_so_that_it_is_reported(runs, tmp_path):
    (tmp_path / "torn.safetensors").write_bytes(b"half")
    found = find_models([tmp_path, runs], most=1, where=["seed=2"])
    assert [each.path.stem for each in found] == ["torn", "000001"]


def test_a_live_runs_checkpoint_outlasts_its_deletion(tmp_path):
    run = shutil.copytree(STORED, tmp_path / "run")
    status = json.loads((run / "status.json").read_text())
    live = {"running": True, "learner": vars(this_process()), "time": time.time()}
    (run / "status.json").write_text(json.dumps(status | live))
    first, _ = find_models([run])
    first.path.unlink()
    assert first.read().header.origin.checkpoint == "000000"
