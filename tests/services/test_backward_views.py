"""Wherever a backward run's score is shown, so is the step that it started from."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import pytest

from footfall.core.env_config import EnvConfig, TrackingConfig
from footfall.core.errors import InputError
from footfall.core.evaluation_config import ZooConfig
from footfall.core.model_file import Model
from footfall.core.reports import EvaluatorReport, Process, Status
from footfall.core.scores import Episode, Start, ZooEntry
from footfall.evaluator.scoring import score
from footfall.evaluator.zoo import Zoo
from footfall.services.cli import control, zoo
from footfall.services.metrics import scalars
from footfall.services.progress_files import ProgressFiles, read_status
from footfall.services.rpc import service_pb2
from footfall.services.rpc.messages import from_message, to_message
from footfall.services.standings import Standing, as_csv, as_table, ranked

STORED = Path(__file__).parents[1] / "formats/format-1"
FIRST, SHORTCUT, SECOND = Start(0, 99, 0.95), Start(29, 70, 28.5), Start(39, 60, 38.0)


def entry(id, start, reward, solved=None):
    scores = vars(score([Episode(0, reward, reward)]))
    counts = {"id": f"{id:06d}", "stage": start.stage, "steps": id, "updates": id, "seconds": 1.0}
    return ZooEntry(**scores, **counts, start=start, solved=solved, records=("shaping_reward",))


ENTRIES = entry(1, FIRST, 0.5), entry(2, FIRST, 1.0, SHORTCUT), entry(3, SECOND, 19.0)
STATUS = replace(read_status(STORED), stage=39, start=SECOND, latest=ENTRIES[1], best=ENTRIES[1])


@pytest.fixture
def run(tmp_path):
    for each in ENTRIES:
        Zoo(tmp_path).add("a-run", each, Zoo(STORED).model("last"), ZooConfig())
    return str(tmp_path)


def test_a_score_of_the_stage_before_is_shown_with_its_own_start(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    files = ProgressFiles(tmp_path)
    files.write(STATUS, {})
    files.close()
    control.status(str(tmp_path))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "stage 39, reset step 60 of 100, target 38.0" in lines
    assert "best return 1.00 (model 000002, from reset step 99 of 100, target 0.95)" in lines


def test_starts_cross_grpc_even_that_of_stage_0():
    assert from_message(Status, to_message(service_pb2.Status, STATUS)) == STATUS


def test_metrics_tell_the_latest_scores_start_from_the_records():
    tags = scalars([EvaluatorReport(Process(1, "a"), latest=ENTRIES[2], best=ENTRIES[1])])
    names = "reset_step", "target_ratio", "record_reset_step"
    assert [tags[f"evaluator/{name}"] for name in names] == [60, 0.5, 99]


def test_the_zoos_list_has_each_start_and_what_was_passed(run, capsys):
    zoo.list_entries(run)
    heading, *rows = capsys.readouterr().out.splitlines()
    assert heading.split()[:4] == ["id", "stage", "reset_step", "target"]
    assert rows[2].split()[:4] == ["000003", "39", "60", "38.0"]
    assert ["from step 70" in row for row in rows] == [False, True, False]


@pytest.mark.parametrize("stage", [0, 15, 29])
def test_a_stage_gives_the_model_that_passed_it_or_had_it_skipped(run, stage, tmp_path, capsys):
    zoo.fetch(run, tmp_path / "out.safetensors", stage=stage)
    assert capsys.readouterr().out.startswith("Wrote model 000002 ")


def test_a_stage_that_is_not_passed_gives_no_model(run, tmp_path):
    with pytest.raises(InputError, match=r"has passed stage 30: .* is 29"):
        zoo.fetch(run, tmp_path / "out.safetensors", stage=30)


def test_in_any_other_run_a_stage_gives_its_best(tmp_path):
    zoo.fetch(str(STORED), out := tmp_path / "out.safetensors", stage=0)
    assert Model.read(out).header.origin.checkpoint == "000001"
    with pytest.raises(InputError, match="record of stage 1"):
        zoo.fetch(str(STORED), out, stage=1)


def test_models_are_ranked_only_with_those_of_their_reset_step():
    def standing(reward, step, reference="walk"):
        env = EnvConfig("Walk-v0", tracking=TrackingConfig(reference, reset_step=step))
        return Standing(Path("model"), score([Episode(0, reward, reward)]), env=env)

    standings = ranked([standing(9, 90), standing(20, 0), standing(30, 0)])
    assert [each.rank for each in standings] == [1, 2, 1]
    table = as_table(standings)
    assert "Walk-v0 from reset step 90: " in table
    assert table.endswith("add --set env.tracking.reset_step=0.")
    assert "do not compare" not in as_table(standings[1:])
    other = as_table([standing(1, 5), standing(1, 5, "run.npy")])
    assert 'Walk-v0 (tracking.reference="run.npy") from reset step 5: ' in other
    rows = csv.DictReader(io.StringIO(as_csv(standings).decode()))
    assert [row["reset_step"] for row in rows] == ["90", "0", "0"]
