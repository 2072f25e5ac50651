from concurrent.futures import ThreadPoolExecutor

import block_envs  # noqa: F401  (registers the env)
import numpy as np
import pytest
from identify import study_of, untrained

import footfall
from footfall.core.errors import InputError
from footfall.core.rollout_file import encode_rollout
from footfall.evaluator.identification import cache
from footfall.evaluator.identification.comparison import compare
from footfall.evaluator.identification.online import Online
from footfall.services.identify_tables import in_words
from footfall.services.settings.sources import Sources

PARAMETERS = {"mass": {"range": [1, 5]}, "power": {"value": 30}}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def block_model(observe=True):
    """Its action, and so its reward, depends only on the parameters that it is told."""
    env = {"id": "Block-v0", "physics": {"parameters": PARAMETERS, "observe": observe}}
    model = untrained(Sources(None, ({"env": env},)).config().env)
    rng = np.random.default_rng(0)
    for name, weights in sorted(model.weights.items()):
        if name.startswith("actor."):
            weights[:] = rng.normal(0, 0.1, weights.shape)
    model.weights["actor.hidden.0.weight"][0, :2] = 0
    return model


def block_study(*layers, model=None, **settings):
    probes = {"count": 1, "held_out": 1, "episode_steps": 15}
    own = {"draws": 1, "probes": probes, "online": {"ensemble": 2}} | settings
    return study_of(model or block_model(), 0, {"identification": own}, *layers)


def masses(episode):
    return 1 + 4 * episode.told[:, 0]


def test_each_method_earns_what_its_estimate_is_worth_and_carries_it_over():
    result = compare(block_study(episodes=2))
    (draw,) = result["draws"]
    act, truth = block_model().exact_policy().act, (draw["truth"]["mass"] - 1) / 4
    right, guessed = (float(act(np.array([0, 0, mass, 0]))[0]) for mass in (truth, 0.5))
    learning = [guessed + 89 * right, 90 * right]
    expected = {"nominal": [90 * guessed] * 2, "online": learning, "ensemble": learning}
    assert abs(right - guessed) > 0.005
    assert list(result["returns"]) == ["nominal", "offline", "online", "ensemble", "oracle"]
    for method, returns in draw["returns"].items():
        assert returns == pytest.approx(expected.get(method, [90 * right] * 2), abs=0.003)
    assert result["prediction_error"]["offline"] < result["prediction_error"]["nominal"] / 100
    assert "episode 2" in in_words(result)


def test_the_estimate_follows_a_change_in_the_middle_of_a_window():
    study = block_study(change={"mass": 4.5}, change_step=37)
    ((episode,),), ((oracle,),) = study.play("online"), study.play("oracle")
    before = study.truths[0][0]
    assert masses(episode)[15:45] == pytest.approx(before, abs=0.01)
    assert masses(episode)[60:] == pytest.approx(4.5, abs=0.01)
    assert masses(oracle)[36:38] == pytest.approx([before, 4.5])


def test_plain_cem_is_averaged_with_the_old_estimate_at_each_refit():
    search = {"iterations": 10, "population": 30, "elites": 5, "polish": 0}
    study = block_study(online={"every": 2, "blend": 0.5, "early": 0, "search": search})
    ((episode,),) = study.play("online")
    shares = (masses(episode) - 3) / (study.truths[0][0] - 3)
    assert shares[[29, 30, 59, 60]] == pytest.approx([0, 0.5, 0.5, 0.75], abs=0.03)


def test_the_online_estimate_sees_only_noisy_states():
    study = block_study({"env.physics.observation_noise": 0.05})
    ((episode,),) = study.play("online")
    assert 1e-4 < abs(masses(episode)[-1] - study.truths[0][0]) < 0.3


@pytest.mark.parametrize(("rest", "moving"), [(7, 1), (0, 3)])
def test_under_noise_an_ensembles_members_take_turns_after_the_first_fit(rest, moving):
    study = block_study({"env.physics.observation_noise": 0.05}, online={"rest": rest})
    env, rng = study.plant.env, np.random.default_rng(0)
    guide = Online(study.config, study._env, study.guess, 3, 0)
    env.reset(seed=0)
    guide.begin(env)
    masses = [guide.estimates[:, 0]]
    for _ in range(4):
        for action in rng.uniform(-1, 1, (15, 1)):
            env.step(action)
            guide.see(action)
        masses.append(guide.estimates[:, 0])
    first, *later = (abs(np.diff(masses, axis=0)) > 1e-12).sum(1)
    assert (first, max(later)) == (3, moving)


def test_a_policy_that_sees_no_parameters_earns_the_same_with_any_estimate():
    result = compare(block_study(model=block_model(observe=False)))
    assert (len(set(result["returns"].values())), result["observed"]) == (1, False)
    assert result["parameter_error"]["offline"]["mass"] < 1e-3


def test_the_data_set_is_kept_under_all_that_made_it():
    def file_of(*layers, **settings):
        (study := block_study(*layers, cache=True, **settings)).probe()
        return study.data_set

    other = block_model()
    other.weights["actor.out.bias"][:] = 0.1
    assert file_of() == file_of(episodes=5)
    variants = [
        file_of(),
        file_of(model=other),
        file_of(guess={"mass": 2}),
        file_of({"identification.probes.actions": "policy"}),
        file_of({"env.physics.parameters.power.value": 20}),
    ]
    assert len(set(variants)) == len(list(cache.folder().iterdir())) == 5


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:-1] + b"!", lambda b: b""])
def test_a_cache_is_shared_and_made_again_once_damaged(damage):
    def holding(value):
        return cache.cached("settings", lambda: {"a": np.full(9999, value)})

    with ThreadPoolExecutor(4) as threads:
        (path,) = {path for _, path in threads.map(holding, [1.0] * 4)}
    assert holding(2.0)[0]["a"][-1] == 1
    path.write_bytes(damage(path.read_bytes()))
    assert [holding(value)[0]["a"][-1] for value in (3.0, 4.0)] == [3, 3]


def test_one_episode_of_a_saved_rollout_is_fitted(tmp_path):
    study = block_study(draws=2)
    trials = study._play(lambda draw: None, 0, 1, keep=True, random_actions=True)
    saved = encode_rollout(block_model(), {7 + at: t[0].trajectory for at, t in enumerate(trials)})
    (path := tmp_path / "two.safetensors").write_bytes(saved)
    for seed, truth in zip((None, 8), study.truths, strict=True):
        found = footfall.identify(path, seed=seed, progress=False)["parameters"]
        assert found["mass"]["estimate"] == pytest.approx(truth[0], abs=0.01)
    with pytest.raises(InputError, match="only the episodes 7, 8"):
        footfall.identify(path, seed=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"change": {"mas": 2}}, "did you mean mass"),
        ({"change": {"mass": 2}}, "an episode has 90"),
        ({"set": {"identification.offline.elites": 50}}, "more than a population"),
        ({"plot": "a.gif"}, "must end in"),
    ],
)
def test_wrong_options_are_refused(tmp_path, options, message):
    block_model().write(path := tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=message):
        footfall.identify(path, **options)


def test_the_command_on_ray_gives_what_one_process_does(user):
    block_model().write(user.folder / "model.safetensors")
    wide = {"identification.offline": {"iterations": 1, "population": 100}}  # for the workers
    result = user.json(
        *("identify", "model.safetensors", "--env", "block_envs:Block-v0", "--draws", 1),
        *("--change", "mass=4.5", "--change-step", 30, "--plot", "plot.svg"),
        *("--set", "evaluation.workers=1", "--set", "{}={}".format(*wide, *wide.values())),
    )
    settings = {"draws": 1, "change": {"mass": 4.5}, "change_step": 30}
    here = compare(study_of(block_model(), 0, wide, {"identification": settings}))
    assert result["returns"] == pytest.approx(here["returns"])
    assert result["draws"][0]["change"]["online"]["steps_to_follow"] == 15
    assert "<svg" in (user.folder / "plot.svg").read_text()
