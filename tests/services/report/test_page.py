"""What the page says, without a browser or a video."""

import re
import shutil
from html import unescape
from types import SimpleNamespace

import pytest

from footfall.core.deployment import ServiceConfig
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Header
from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Spaces
from footfall.evaluator.zoo import Zoo
from footfall.services.export.layout import describe
from footfall.services.progress_files import ProgressFiles, read_progress, read_status
from footfall.services.report.history import History
from footfall.services.report.write import report
from footfall.services.rpc.server import serve_rpc

WEEK = 7 * 86400


def words(html):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.S)).split())


@pytest.fixture
def page_of(tmp_path):
    def page(*runs, videos=0):
        return report(*runs, out=tmp_path / "page.html", videos=videos, force=True).path.read_text()

    return page


def charts(page):
    """The text in each chart, by its title."""
    found = re.findall(r'aria-label="([^"]*)">(<svg.*?</svg>)', page, flags=re.S)
    return {title: words(svg).split() for title, svg in found}


def test_a_stored_run_shows_its_scores_and_settings_but_not_where_it_ran(
    stored_run, tmp_path, page_of
):
    page = page_of(stored_run(tmp_path / "swing", service={"token_file": "/secrets/token"}))
    assert "swing Pendulum-v1 · SAC · finished Return −116 Length 20 Steps 101" in words(page)
    assert "env.time_limit 20" in words(page)
    assert list(charts(page)) == [
        "Return, over steps",
        "Return, over time",
        "Episode length, over steps",
    ]
    assert "/secrets" not in page
    assert str(tmp_path) not in page


def test_credentials_in_env_arguments_reach_neither_the_page_nor_an_onnx_file(
    stored_run, tmp_path, page_of, monkeypatch
):
    kwargs = {
        "API_KEY": "hush1",
        "rig": {"url": "wss://me:hush2@rig/a?side=left&access_token=hush3", "max_tokens": 7},
    }
    stages = [{"env": {"kwargs": {"credentials": {"pin": ["hush4"]}}}}]
    run = stored_run(
        tmp_path / "run", env={"id": "Pendulum-v1", "kwargs": kwargs}, curriculum=stages
    )

    def refuse(*_):
        raise TypeError(f"cannot be made with {kwargs}")  # as Gymnasium says it

    monkeypatch.setattr("footfall.services.rollout.video_of", refuse)
    text = words(page_of(run, videos=1))
    assert "hush" not in text
    assert "env.kwargs.rig.url wss://(hidden)@rig/a?side=left&access_token=(hidden)" in text
    assert "env.kwargs.rig.max_tokens 7" in text
    assert "cannot be made with {'API_KEY': '(hidden)'" in text
    header = Header(EnvConfig("Rig-v0", kwargs), Spaces.flat(1, 1), AlgorithmConfig())
    assert "hush" not in str(describe(header))


def test_a_dropped_checkpoint_is_drawn_hollow_and_explained(stored_run, tmp_path, page_of):
    pages = []
    for complete in True, False:
        run = stored_run(tmp_path / str(complete))
        run.note(10, 1000, env_reward=-5, complete=complete)
        page = page_of(run.save())
        pages.append(("A hollow point" in page, "fill: #ffffff; stroke: #0077bb" in page))
    assert pages == [(False, False), (True, True)]


def test_several_runs_show_the_settings_that_differ(stored_run, tmp_path, page_of):
    one, two = stored_run(tmp_path / "a/run", seed=3), stored_run(tmp_path / "b/run", seed=4)
    text = words(page_of(one, two, one))
    assert "2 runs" in text
    assert "Settings that differ Setting a/run b/run seed 3 4 Settings that the runs share" in text


def test_a_resumed_run_forgets_what_a_kill_lost(stored_run, tmp_path):
    run = stored_run(tmp_path / "run")
    for seconds in 10, 20, 30, 40:
        run.note(seconds, 100 * seconds)
    run.tear()
    run.note(21, 4000, pid=2)  # joins the torn line
    run.note(22, 4100, pid=2)  # from the checkpoint at 20 s, with all the steps in the replay
    run.note(24, 4200, pid=2)
    run.note(24, 4200, pid=2, running=False)
    run.note(25, 4900, pid=2)
    run.note(26, 4930, pid=2)
    history = History.of(read_progress(run.save().path))
    rates = [(each.seconds, each.steps_per_second) for each in history.stretches]
    assert (rates, history.resumes) == ([(20, 100), (24, 50), (26, 30)], 2)


def test_a_run_without_a_score_shows_its_training_episodes(stored_run, tmp_path, page_of):
    run = stored_run(tmp_path / "run")
    shutil.rmtree(run.path / "zoo")
    run.note(0.1, 10)
    status = read_status(run.save(latest=None, best=None).path)
    ProgressFiles(run.path).write(status, {"actors/env_reward": -700.0})
    progress = run.path / "progress.jsonl"
    progress.write_text(progress.read_text().replace('1, "host": "a"', '11201, "host": "vm"'))
    page = page_of(run, videos=1)
    assert "No checkpoint has been scored yet." in words(page)
    assert "−700" in charts(page)["Return while exploring, over steps"]


def test_a_run_that_has_only_begun_or_is_damaged_says_what_it_lacks(stored_run, tmp_path, page_of):
    (begun := tmp_path / "begun").mkdir()
    (begun / "footfall.lock").touch()
    damaged = stored_run(tmp_path / "damaged")
    for name in "run.json", "zoo/index.json":
        (damaged.path / name).write_text("{")
    text = words(page_of(begun, damaged, videos=1))
    assert "begun: No status: begun has no status" in text
    assert "No zoo: damaged/zoo/index.json is damaged" in text
    assert "No video of model 000001" in text
    assert str(tmp_path) not in text


def test_a_week_stays_small_and_keeps_its_one_collapse(stored_run, tmp_path, page_of):
    stages = [{"name": "walk", "until": {"fall_rate": 0.1}, "steps": 5}, {"name": "trot"}, {}]
    run, lines = stored_run(tmp_path / "run", curriculum=stages), 20_000
    for line in range(1, lines + 1):
        reward = -4000 if line == 15_000 else 100 + line % 7
        scores = {"env_reward": reward, "fall_rate": line % 2, "success_rate": 0.5}
        run.note(WEEK * line / lines, 50_000 * line, stage=int(line > lines / 4), **scores)
    page = page_of(run.save(stage=1, seconds=WEEK, steps=10**9))
    assert len(page) < 400_000
    assert {"−4k", "days"} <= set(charts(page)["Return, over time"])
    assert {"Fall rate, over steps", "Success rate, over time"} <= charts(page).keys()
    assert (
        "0 walk fall_rate ≤ 0.1 or 5 steps over 250,000,000 42 hours "
        "1 trot reached 1,000,000,000 7 days 2 to come"
    ) in words(page)


def test_a_service_gives_its_zoo_and_says_where_the_rest_is(stored_run, tmp_path, page_of):
    run = stored_run(tmp_path / "run")
    control = SimpleNamespace(status=lambda: read_status(run.path))
    with serve_rpc(ServiceConfig(), control, Zoo(run.path)) as address:
        text = words(page_of(address, run))
    assert f"{address} SAC · finished −116" in text
    assert "report on the learner's run directory" in text
    assert "Settings that differ" not in text


def test_bad_input_is_refused_and_leaves_files_alone(stored_run, tmp_path):
    run, new = stored_run(tmp_path / "runs/one"), tmp_path / "new.html"
    (mine := tmp_path / "mine.html").write_text("mine")
    for runs, options, cause in (
        ([run], {"out": mine}, "--force"),
        ([run], {"out": tmp_path / "page.png"}, "must end in .html"),
        ([run], {"out": [new, tmp_path / "a.svg"], "score": "env_rewad"}, "env_reward"),
        ([run], {"out": tmp_path / "a.svg", "panels": "steps,tim"}, "not 'tim'"),
        ([run], {"out": tmp_path / "a.csv", "ignore": "actors.cont"}, "actors.count"),
        ([run], {"out": tmp_path / "a.csv", "ignore": "env"}, "never pooled"),
        ([run], {"out": new, "videos": -1}, "at least 0"),
        ([run], {"out": new, "set": {"env.time_limt": 3}}, "time_limit"),
        ([run, tmp_path / "gone"], {"out": new}, "neither a run directory nor"),
        ([run.path / "replay"], {"out": new}, "no run directory, and holds none"),
    ):
        with pytest.raises(InputError, match=cause):
            report(*runs, **options)
    assert (mine.read_text(), new.exists()) == ("mine", False)
