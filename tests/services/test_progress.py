"""What a run leaves in `status.json` and `progress.jsonl` for scripts and reports."""

import shutil
from dataclasses import replace
from pathlib import Path
from queue import Queue

import footfall
from footfall.core.reports import EvaluatorReport
from footfall.core.wire import to_json
from footfall.evaluator.zoo import Zoo
from footfall.learner.requests import Requests
from footfall.services.learner_role import LearnerRole
from footfall.services.progress_files import ProgressFiles, read_progress, read_status
from footfall.services.report.history import History
from footfall.services.run_directory import RunDirectory

STORED = Path(__file__).parents[1] / "formats/format-1"


def test_a_quick_run_records_every_evaluation(tmp_path):
    heard = []
    footfall.train(
        env="toy_envs:Clock-v0",
        steps=500,
        run_dir=str(tmp_path),
        one_process=True,
        progress=False,
        on_evaluation=lambda entry: heard.append(entry.steps),
        set={
            "actors.envs": 1,
            "algorithm": {"actor": {"hidden": [4]}, "critic": {"hidden": [4]}},
            "evaluation": {"episodes": 1, "duel_episodes": 0, "cpu_share": 1},
            "learner": {"warmup_steps": 10, "checkpoint_steps": 1, "replay_capacity": 100},
            "learner.updates_per_step": 1,
        },
    )
    assert len(heard) > 5
    assert sorted(e.steps for e in History.of(read_progress(tmp_path)).scored.values()) == heard


def test_a_week_of_evaluations_is_thinned(tmp_path):
    status, files = read_status(STORED), ProgressFiles(tmp_path)
    for number in range(2, 60_000, 3):
        *earlier, latest = (replace(status.latest, id=f"{number + n:06d}") for n in range(3))
        files.note(EvaluatorReport(status.learner, latest=latest, earlier=tuple(earlier)))
    files.write(status, {})
    files.close()
    (moment,) = read_progress(tmp_path)
    ids = [int(entry.id) for entry in moment.evaluations]
    assert ids[:498] == list(range(2, 500))
    assert ids[-1] > 59_000
    assert (tmp_path / "progress.jsonl").stat().st_size < 2_000_000


def test_a_resumed_run_is_running_before_its_learner_has_loaded(tmp_path):
    directory = RunDirectory(run := shutil.copytree(STORED, tmp_path / "run"))
    ended = replace(read_status(run), stopped_by="steps", finished=True)
    (run / "status.json").write_bytes(to_json(ended))
    role, seen = LearnerRole(directory.read_record().config, directory, Requests()), Queue()
    with role.facing_users(Zoo(run), lambda _: seen.put(read_status(run)), all_metrics=True):
        now = seen.get(timeout=60)
    assert (now.running, now.finished, now.stopped_by) == (True, False, None)
    assert (now.steps, now.best) == (ended.steps, ended.best)
    assert read_status(run) == ended
