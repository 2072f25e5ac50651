"""The example of docs/own_robot.md, as a run."""

import json
from pathlib import Path

import pytest

import footfall
from footfall import InputError
from footfall.services.model_jobs import Planner
from footfall.services.model_search import Found
from footfall.services.settings.sources import Sources


def test_a_run_reports_its_numbers_and_resumes_from_anywhere(project, monkeypatch):
    run = project.parent / "run"
    short = {"env.time_limit": 10, "env.history": 2, "evaluation.episodes": 3}
    short |= {"learner.warmup_steps": 100, "learner.replay_capacity": 1000}
    usual = {"run_dir": run, "one_process": True, "progress": False}
    monkeypatch.chdir(project)
    footfall.train("robot.yaml", steps=150, set=short, **usual)
    monkeypatch.chdir(project.parent / "elsewhere")
    result = footfall.train(steps=300, set={"env.info.reward_fall": "sum"}, **usual)
    best = result.best
    assert best.info["reward_forward"] == pytest.approx(best.info["speed"] * best.length)

    line = json.loads((run / "progress.jsonl").read_text().splitlines()[-1])
    info = line["latest"]["info"]
    terms = sum(info[f"reward_{term}"] for term in ("forward", "energy", "fall"))
    assert line["latest"]["env_reward"] == pytest.approx(terms)
    assert line["training_info"]["energy"] > 0
    footfall.report(run, out="run.html", videos=0)
    page = Path("run.html").read_text()
    assert "info[energy]" in page
    assert "reward_forward, over steps" in page

    def names_without_a_reward(**more):
        planner = Planner(Sources(None, ({"env.kwargs.reward": None} | more,)))
        return list(planner.plan(Found(result.best_model)).env.info)

    assert names_without_a_reward() == ["energy"]
    assert names_without_a_reward(**{"env.info.energy": None}) == []
    with pytest.raises(InputError, match=r"env\.info names 'speed'"):
        names_without_a_reward(**{"env.info.speed": "max"})

    (project / "assets/shell.obj").write_text((project / "assets/shell.obj").read_text() + "\n")
    with pytest.raises(InputError, match=r"cannot resume.*shell\.obj has changed"):
        footfall.train(steps=400, **usual)
    moved = project.rename(project.with_name("moved"))
    with pytest.raises(InputError, match="If the project has moved, leave out the config"):
        footfall.train(moved / "robot.yaml", set=short, **usual)


@pytest.mark.long
def test_the_beetle_learns_to_walk(project):
    result = footfall.train(project / "robot.yaml", one_process=True, progress=False)
    assert result.best.env_reward > 30
