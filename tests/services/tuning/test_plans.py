"""What a sweep's file means, and what is refused before Ray starts."""

import json
from math import log10
from pathlib import Path

import pytest
from scipy import stats

import footfall
from footfall.core.errors import InputError
from footfall.services.settings.sources import Sources, assignments
from footfall.services.tuning.needs import Needs
from footfall.services.tuning.plan import plan_of
from footfall.services.tuning.search import Distribution, Search
from footfall.sims.task import describe

EXAMPLE = Path(__file__).parents[3] / "examples/paper/pendulum.yaml"
BASE = {"env": "Pendulum-v1", "steps": 1000, "run_dir": "out"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trials(**search):
    return plan_of(Sources(None, (BASE, {"sweep": search}))).trials


def test_the_example_has_three_settings_by_five_seeds_and_a_dry_run_writes_nothing():
    result = footfall.sweep(EXAMPLE, dry_run=True)

    assert result.unfinished == 15
    assert [trial.run_dir for trial in result.trials] == [
        Path.cwd() / f"runs/pendulum/algo={name},seed={seed}"
        for seed in range(5)
        for name in ("sac", "td3", "ddpg")
    ]
    assert list(Path().iterdir()) == []


def test_variants_and_grids_multiply_and_set_replaces_a_key_of_the_file():
    Path("s.yaml").write_text(
        "preset: pendulum\n"
        "sweep:\n"
        "  variants: {plain: , wide: {algorithm: {actor: {hidden: [8, 8]}}}}\n"
        "  grid: {algorithm.n_step: [1], learner: {head_start: [0, 5, 5]}}\n"
        "  seeds: [7]\n"
    )
    plan = plan_of(Sources("s.yaml", assignments(["sweep.grid.algorithm.n_step=[2, 4]"])))

    found = [
        (each.algorithm.actor.hidden, each.algorithm.n_step, each.learner.head_start, each.seed)
        for each in (trial.config for trial in plan.trials)
    ]
    assert found == [(h, n, s, 7) for h in (None, (8, 8)) for n in (2, 4) for s in (0, 5)]
    assert plan.trials[-1].path.name == "wide,n_step=4,head_start=5,seed=7"


def test_names_are_distinct_stay_in_the_folder_and_hold_no_secret():
    paths = ["../a", "../A", "..//a", "é" * 300, "é" * 301]
    found = trials(grid={"env.kwargs.path": paths, "env.kwargs.api_key": ["hunter2", "hunter3"]})

    assert len({trial.path.name.casefold() for trial in found}) == 10
    for trial in found:
        assert trial.path.resolve().parent == Path.cwd() / "out"
        assert len(trial.path.name.encode()) < 255
        assert "hunter" not in trial.path.name + json.dumps(trial.values)


def test_draws_follow_their_distributions():
    random = {
        "a": Distribution(uniform=(0.99, 0.9999)),
        "b": Distribution(log_uniform=(1e-5, 1e-2)),
        "c": Distribution(integer=(2, 4)),
    }
    draws = [choice.values for choice in Search(random=random, draws=500).choices()]
    a, b, c = ([draw[key] for draw in draws] for key in random)

    assert stats.kstest(a, stats.uniform(0.99, 0.0099).cdf).pvalue > 0.01
    assert stats.kstest(list(map(log10, b)), stats.uniform(-5, 3).cdf).pvalue > 0.01
    assert set(c) == {2, 3, 4}
    assert stats.chisquare([c.count(value) for value in (2, 3, 4)]).pvalue > 0.01
    assert stats.spearmanr(a, b).pvalue > 0.01


def test_more_draws_and_keys_change_no_earlier_draw():
    def discounts(draws, draw_seed=0, **more):
        random = more | {"algorithm.discount": {"uniform": [0.9, 0.99]}}
        found = trials(random=random, draws=draws, draw_seed=draw_seed)
        return [trial.config.algorithm.discount for trial in found]

    first = discounts(3)
    assert len(set(first)) == 3
    assert discounts(5, algo=["sac", "td3"])[:3] == first != discounts(3, draw_seed=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sweep.grid": {"algorithm.n_stepp": [1]}}, "did you mean algorithm.n_step"),
        ({"sweep.grid": {"algorithm.n_step": [1, 0]}}, "with n_step=0: algorithm.n_step cannot"),
        ({"sweep.grid": {"algorithm.n_step": 3}}, "sweep.grid.algorithm.n_step is a list"),
        ({"sweep.grid": {"algorithm.n_step": []}}, "has no values"),
        ({"sweep.grid": {"env": ["Pendulum-v1", "no:A-v0"]}}, "with env=no_A-v0: cannot import"),
        ({"sweep.grid": {"env.kwargs.gee": [1]}}, "with gee=1: .*gee"),
        ({"sweep.grid": {"seed": [1, 2]}}, "sweep.seeds"),
        ({"sweep.grid": {"run_dir": ["a"]}}, "the whole sweep's"),
        ({"sweep.seed": 3}, "did you mean sweep.seeds"),
        ({"sweep.seeds": 0}, "a count from 1"),
        ({"sweep.seeds": 5000, "sweep.grid": {"algo": ["sac", "td3", "ppo"]}}, "15,000 trials"),
        ({"sweep.random": {"algo": ["sac"]}}, "needs sweep.draws"),
        ({"sweep.random": {"a.b": {"log_uniform": [0, 1]}}, "sweep.draws": 2}, "above 0"),
        ({"sweep.random": {"a.b": {"uniform": [2, 1]}}, "sweep.draws": 2}, r"\[low, high\]"),
        ({"sweep.random": {"a.b": {"loguniform": [1, 2]}}, "sweep.draws": 2}, "log_uniform"),
        ({"sweep.early_stopping.at": 1000}, "every trial has ended"),
        ({"steps": None}, "would never end"),
        ({"service.port": 7000}, "cannot share a port"),
        ({"learner.device": "cuda:1"}, "set learner.device to cuda"),
        ({"sweep": None}, "no `sweep:` section"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(changes, message):
    with pytest.raises(InputError, match=message):
        footfall.sweep(**BASE, set={"sweep": {}} | changes)
    assert list(Path().iterdir()) == []


def test_train_sends_a_sweeps_file_to_its_own_command():
    with pytest.raises(InputError, match="is for `footfall sweep`"):
        footfall.train(**BASE, set={"sweep.seeds": 2})


def test_a_trial_reserves_what_it_uses():
    variants = {"a": {}, "b": {"actors": 3, "learner.threads": 2}, "c": {"learner.device": "cuda"}}
    configs = [trial.config for trial in trials(variants=variants)]
    spaces = describe(configs[0].stage_envs).spaces
    needs = [Needs.of(config, spaces, 0.5) for config in configs]

    assert [(each.one_process, each.learner.device) for each in configs] == [
        *((True, "cpu"), (False, "cpu"), (True, "cuda"))
    ]
    assert [(each.cpus, each.gpus) for each in needs] == [(1, 0), (3 + 2 + 1, 0), (1, 0.5)]
    assert needs[1].within(Needs(2, 0, 10**9)) == Needs(2, 0, 10**9)
