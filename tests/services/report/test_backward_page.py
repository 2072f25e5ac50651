"""A backward run's charts and its table of stages."""

import re
from dataclasses import replace
from html import unescape

import pytest

import footfall
from footfall.core.scores import Episode, Start, ZooEntry
from footfall.evaluator.scoring import score
from footfall.evaluator.zoo import Zoo
from footfall.services.progress_files import read_status
from footfall.services.report.page import render
from footfall.services.report.runs import Run

SCORES = vars(score([Episode(0, fell=False)]))


def start(stage, length=100):
    return Start(stage, length - 1 - stage, 0.5 * (stage + 1))


def entry(at, steps, reward, solved=None):
    own = {"id": f"{steps:06d}", "stage": at.stage, "steps": steps, "seconds": steps / 100}
    own |= {"updates": steps, "env_reward": reward, "shaping_reward": reward}
    return ZooEntry(**SCORES | own, start=at, solved=solved, records=("shaping_reward",))


@pytest.fixture
def run_of(stored_run, tmp_path):
    status = read_status(stored_run(tmp_path / "stored").path)

    def run(entries, now, steps, name="walk", **more):
        own = replace(status, start=now, stage=now.stage, steps=steps, seconds=steps / 100, **more)
        return Run(name, Zoo(tmp_path), status=own, entries=entries, best=entries[-1])

    return run


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def stage_rows(page):
    table = page.partition("<h2>Backward curriculum</h2>")[2].partition("</table>")[0]
    return [words(row) for row in re.findall(r"<tr>(.*?)</tr>", table, flags=re.S)][1:]


def charts(page):
    return dict(re.findall(r'aria-label="([^"]*)">(<svg.*?</svg>)', page, flags=re.S))


HISTORY = [
    entry(start(9), 400, 2.5),
    entry(start(9), 1000, 5.5, solved=start(29)),
    entry(start(39), 1500, 21.0, solved=start(39)),
    entry(start(40), 1800, 20.499),
    entry(start(40), 2000, 3.0),
]


def test_the_table_gives_each_stage_its_cost_and_says_where_the_run_stuck(run_of):
    assert stage_rows(render([run_of(HISTORY, start(40), 2200)], []).decode()) == [
        "9 90 5 5.5 110.0% 001000 passed from step 70 too 1,000 10 seconds 9 stages 0 to 8",
        "39 60 20 21 105.0% 001500 passed 500 5 seconds 29 stages 10 to 38",
        "40 59 20.5 20.5 99.9% 001800 not passed 700 7 seconds",
    ]


def test_a_stage_without_a_score_yet_is_listed(run_of):
    page = render([run_of(HISTORY[:3], start(40), 1600, running=True)], []).decode()
    assert stage_rows(page)[-1] == "40 59 20.5 in training 100 1 seconds"
    assert "Reset step 60 of 100, target 20 Return 21" in words(page)  # the best model's own


def test_runs_share_a_chart_of_reset_steps_and_none_draws_its_plain_returns(run_of):
    runs = [run_of(HISTORY, start(40), 2200), run_of(HISTORY[:1], start(9), 500, "other")]
    drawn = charts(render(runs, []).decode())
    assert [title for title in drawn if "Re" in title] == [
        "Reset step, over steps",
        "Reset step, over time",
        "Return as a share of the target, over steps",
        "Return as a share of the target, over time",
    ]
    assert all(colour in drawn["Reset step, over time"] for colour in ("#0077bb", "#ee7733"))
    assert words(drawn["Return as a share of the target, over steps"]).endswith("100%")


def test_of_3000_stages_the_dear_ones_keep_their_rows_and_no_step_is_lost(run_of):
    entries, steps = [], 0
    for stage in range(3000):
        at, steps = start(stage, 3000), steps + (70_000 if stage == 1234 else 100)
        entries.append(entry(at, steps, at.target, solved=at))
    page = render([run_of(entries, at, steps)], []).decode()
    rows = stage_rows(page)
    assert len(rows) <= 40
    assert "1,234 1,765 618 618 100.0% 193400 passed 70,000 11.7 minutes" in rows
    assert rows[-2] == "1,235 to 2,998 1,764 to 1 1,764 passed 176,400 29.4 minutes"
    assert len(page) < 300_000


def test_a_tracking_setting_for_the_videos_needs_no_reference(stored_run, tmp_path):
    run, out = stored_run(tmp_path / "stored").path, tmp_path / "page.html"
    footfall.report(run, out=out, videos=0, set={"env.tracking.reset_step": 0})
    assert out.exists()
    with pytest.raises(footfall.InputError, match="reset_step cannot be -1"):
        footfall.report(run, out=out, force=True, set={"env.tracking.reset_step": -1})
