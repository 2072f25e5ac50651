import block_envs
import numpy as np
import pytest
from identify import slipping_steps, study_of, untrained

import footfall
from footfall.core.env_config import EnvConfig
from footfall.core.identification_config import SearchConfig
from footfall.evaluator.identification.cem import cem
from footfall.evaluator.identification.findings import findings
from footfall.evaluator.identification.polish import Problem
from footfall.evaluator.identification.windows import Windows

MASS, POWER, FRICTION = {"range": [1, 5]}, {"range": [10, 50]}, {"range": [0.2, 1]}


def fit_block(folder, parameters, *, velocities=True, logged=np.asarray, **log):
    qpos, qvel, actions = block_envs.log(**log)
    actions = logged(actions)
    np.savez(folder / "log.npz", qpos=qpos, actions=actions, **{"qvel": qvel} if velocities else {})
    env = {"id": "Block-v0", "physics": {"parameters": parameters}}
    quick = {"identification.offline": {"iterations": 1, "population": 6, "restarts": 1}}
    return footfall.identify(folder / "log.npz", env=env, set=quick, progress=False)["parameters"]


def hopper(draws=1, **probes):
    settings = {"identification": {"draws": draws, "probes": {"held_out": 1, **probes}}}
    return study_of(untrained(EnvConfig("footfall/HopperParams-v0")), 0, settings)


def test_cem_alone_follows_a_narrow_slanted_valley_and_stays_in_the_cube():
    def cost(points):
        assert ((points >= 0) & (points <= 1)).all()
        x, y = (points - [0.9, 0.95]).T
        return (x + y) ** 2 + 1e4 * (x - y) ** 2

    best = cem(cost, np.full(2, 0.2), SearchConfig(20, 100, 10), np.random.default_rng(0))
    assert best == pytest.approx([0.9, 0.95], abs=1e-3)


@pytest.mark.parametrize("velocities", [True, False])
def test_mass_is_found_and_friction_without_a_contact_is_not(tmp_path, velocities):
    parameters = {"mass": MASS, "power": {"value": 30}, "friction": FRICTION}
    found = fit_block(tmp_path, parameters, velocities=velocities, mass=1.7, power=30)
    assert set(found) == {"mass", "friction"}
    assert found["mass"]["estimate"] == pytest.approx(1.7, abs=0.005)
    assert (found["mass"]["identified"], found["mass"]["note"]) == (True, "")
    assert found["friction"]["note"] == "not identified: the motion hardly depends on it"
    assert found["friction"]["spread"] == pytest.approx(0.8 / 12**0.5, rel=0.01)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_mass_and_power_trade_off_where_only_their_ratio_counts(tmp_path, noise):
    found = fit_block(tmp_path, {"mass": MASS, "power": POWER}, mass=2, power=24, noise=noise)
    assert found["power"]["estimate"] / found["mass"]["estimate"] == pytest.approx(12, rel=0.02)
    assert found["mass"]["trades_off_with"] == ["power"]
    assert found["power"]["note"] == "not identified: it trades off with mass"


def test_a_mass_beyond_the_range_is_flagged(tmp_path):
    found = fit_block(tmp_path, {"mass": MASS, "power": {"value": 30}}, mass=7, power=30)
    assert found["mass"]["estimate"] == 5
    assert "limit of its range" in found["mass"]["note"]


@pytest.mark.parametrize(
    ("logged", "note"),
    [
        (lambda actions: np.roll(actions, 1), "the actions fit better one row earlier"),
        (lambda actions: np.roll(actions, -1), "the actions fit better one row later"),
        (np.abs, "of the motion unexplained"),
    ],
)
def test_a_log_that_the_body_cannot_have_made_identifies_nothing(tmp_path, logged, note):
    parameters = {"mass": MASS, "power": {"value": 30}}
    mass = fit_block(tmp_path, parameters, logged=logged, mass=2, power=30)["mass"]
    assert not mass["identified"]
    assert note in mass["note"]


def test_the_spread_under_noise_is_the_size_of_the_error(tmp_path):
    parameters, scores = {"mass": MASS, "power": {"value": 30}}, []
    for seed in range(24):
        mass = fit_block(tmp_path, parameters, mass=2, power=30, noise=0.05, seed=seed)["mass"]
        assert mass["identified"]
        scores.append((mass["estimate"] - 2) / mass["spread"])
    assert abs(np.mean(scores)) < 0.6  # three standard errors
    assert 0.6 < np.std(scores) < 1.5


def test_hoppers_five_parameters_are_found_from_probes_in_which_it_slips():
    study = hopper()
    ((fitted, held_out),) = study.probe()
    assert (len(fitted), len(held_out), max(map(len, fitted))) == (4, 1, 15)
    assert slipping_steps(study, study.truths[0], fitted)
    (fit,) = study.fit([fitted])
    assert fit.estimate == pytest.approx(study.plant.parameters.scale(study.truths[0]), abs=0.01)


def test_first_transitions_in_the_air_tell_nothing_of_the_floor():
    study = hopper(steps=1, start="first")
    (fit,) = study.fit([study.probe()[0][0]])
    found = findings(fit, study.plant.parameters, 0.1)
    assert {name for name in found if not found[name]["identified"]} == {"friction", "restitution"}
    assert found["power"]["estimate"] == pytest.approx(study.truths[0][3], abs=2)


def test_probes_of_unequal_length_are_masked_and_may_go_past_a_fall():
    study = hopper(steps=80, start="first")
    tracks = study.probe()[0][0]
    assert min(map(len, tracks)) < max(map(len, tracks)) < 80
    problem = Problem(Windows(tracks, study.plant.predict), study.guess, 1e-4)
    assert problem.is_exact(problem.at(study.plant.parameters.scale(study.truths[0])))
    assert set(map(len, hopper(steps=80, start="first", past_termination=True).probe()[0][0])) == {
        80
    }
