from dataclasses import replace
from math import inf

import pytest
import trials
from compare_table import Bounds, goal_rows, long_rows, markdown, median_to_score, time_rows
from trials import Plan, Point, Trial


def reached(system, seconds, env="A", seed=0, **more):
    """A trial at 1,000 steps a second."""
    return replace(
        stopped(system, seconds, env, seed), reached=Point(seconds, 1000 * seconds, 110), **more
    )


def stopped(system, seconds, env="A", seed=0):
    ending = {"seconds": seconds, "steps": 1000 * seconds, "updates": 0}
    curve = [Point(1, 1000, 70), Point(seconds, 1000 * seconds, 60)]
    return Trial(system, env, 100, seed, seconds, {}, reached=None, curve=curve, **ending)


@pytest.mark.parametrize(
    ("times", "stops", "expected"),
    [
        ([10, 40, 20], [], Bounds(20, 20)),
        ([10, 20], [], Bounds(15, 15)),
        ([10, 20], [900], Bounds(20, 20)),  # however long the third would have taken
        ([10], [900, 900], Bounds(900, inf)),
        ([10], [900], Bounds(455, inf)),
        ([20, 50], [30], Bounds(30, 50)),
    ],
)
def test_a_median_takes_a_stopped_trial_as_a_lower_bound(times, stops, expected):
    runs = [reached("sb3", each) for each in times] + [stopped("sb3", each) for each in stops]
    assert median_to_score(runs) == expected


def test_a_row_has_median_range_steps_and_ratio():
    runs = [reached("footfall", seconds) for seconds in (40, 10, 20)]
    runs += [stopped("sb3", 2700), reached("sbx", 100), stopped("sbx", 300)]
    assert ["|".join(row[1:]) for row in time_rows(runs)] == [
        "footfall|3 of 3|20|10 – 40|20,000||",
        "SBX|1 of 2|at least 200|100 – at least 300|at least 200,000|at least 10.0|70",
        "Stable-Baselines3|0 of 1|at least 2,700||at least 2,700,000|at least 135.0|70",
    ]


@pytest.mark.parametrize(
    ("peer", "mean", "least"),
    [
        # footfall takes 10 s on A and 100 s on B. √(160 × 10) = 40; √(80 × 5) = 20.
        ([reached("sb3", 1600), reached("sb3", 1000, "B")], ("40.0", "met"), ("10.0", "met")),
        ([reached("sb3", 800), reached("sb3", 500, "B")], ("20.0", "missed"), ("5.0", "missed")),
        (
            [reached("sb3", 1600), stopped("sb3", 1000, "B")],
            ("at least 40.0", "met"),
            ("10.0 to 160.0", "met"),
        ),
        (
            [stopped("sb3", 800), stopped("sb3", 500, "B")],
            ("at least 20.0", "unproven"),
            ("at least 5.0", "unproven"),
        ),
        (
            [stopped("sb3", 800), reached("sb3", 500, "B")],
            ("at least 20.0", "unproven"),
            ("5.0", "missed"),
        ),
    ],
)
def test_goals_are_met_missed_or_unproven(peer, mean, least):
    rows = goal_rows([reached("footfall", 10), reached("footfall", 100, "B"), *peer])
    assert [(row[3], row[5]) for row in rows] == [mean, least]


@pytest.mark.parametrize(
    ("peer", "expected"),
    [
        (reached("sbx", 450), ["at most 0.5", "10", "missed"]),
        (stopped("sbx", 2700), ["unknown", "10", "unproven"]),
    ],
)
def test_a_score_that_footfall_never_reached_is_no_win(peer, expected):
    assert [row[3:] for row in goal_rows([stopped("footfall", 900), peer])] == [expected]


def test_a_goal_says_how_many_tasks_it_covers():
    runs = [reached("footfall", 10), reached("footfall", 100, "B"), reached("sbx-recipe", 25)]
    assert [row[1:] for row in goal_rows(runs)] == [["1 of 2", "geometric mean", "2.5", "2", "met"]]


def test_a_long_trial_is_judged_by_its_fresh_return():
    runs = [
        reached("footfall", 10, long_goal=500, long_result=Point(300, 9000, mean), limit=900)
        for mean in (500, 499)
    ]
    assert [row[3:] for row in long_rows([*runs, reached("footfall", 10)])] == [
        ["300", "9,000", "500", "met"],
        ["300", "9,000", "499", "missed in 15 minutes"],
    ]


def test_the_table_comes_from_the_file_and_leaves_out_earlier_settings(tmp_path):
    runs = [reached("footfall", 99, settings={"tau": 1}), reached("footfall", 10)]
    runs += [reached("footfall", 30, long_goal=500, long_result=Point(300, 9000, 510))]
    for run in runs:
        trials.append(tmp_path / "trials.jsonl", run)
    assert trials.read(tmp_path / "trials.jsonl") == runs
    table = markdown(trials.read(tmp_path / "trials.jsonl"))
    assert "| A to 100 | footfall | 2 of 2 | 20 | 10 – 30 | 20,000 |" in table
    assert "left out: 1." in table


def test_a_lucky_second_try_does_not_hide_a_stopped_trial():
    runs = [stopped("footfall", 150), reached("footfall", 60, limit=900)]
    assert median_to_score(trials.current(runs)) == Bounds(105, inf)


def test_the_table_says_how_many_cores_each_system_had():
    runs = [reached(name, 9, settings={"cores": n}) for name, n in (("footfall", 2), ("sbx", 1))]
    assert "Cores: 2 for footfall; 1 for SBX." in markdown(runs)


def test_a_plan_runs_again_only_for_new_settings_or_more_time():
    plan = Plan("sb3", "A", 100, 0, 2700, {})
    assert reached("sb3", 60).answers(plan)
    assert stopped("sb3", 2700).answers(plan)
    assert not stopped("sb3", 60).answers(plan)
    for change in ({"seed": 1}, {"settings": {"tau": 1}}, {"score": 200}, {"long_goal": 500}):
        assert not reached("sb3", 60).answers(replace(plan, **change))
