from pathlib import Path

import pytest

import footfall
from footfall.core.errors import InputError
from footfall.core.model_file import Model


def test_the_shipped_walker_learned_from_nothing_and_carries_opensim_s_scores():
    header = Model.read(Path("prosthetic-walker")).header
    assert (header.env.id, header.origin.note) == ("footfall/Prosthetics-v0", "")
    assert "accuracy" not in header.env.kwargs
    assert header.scores.episodes == len(header.scores.seeds) == 20


def test_a_file_of_the_user_s_goes_before_a_shipped_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("prosthetic-walker").write_text("mine")
    with pytest.raises(InputError, match="no model file"):
        footfall.load("prosthetic-walker")


@pytest.mark.usefixtures("opensim")
def test_the_shipped_walker_follows_round_2_in_the_twin(make):
    """Standing still earns about 8,400."""
    policy, env = footfall.load("prosthetic-walker"), make("ProstheticsTwin")
    observation, _ = env.reset(seed=5000)
    total, is_over = 0.0, False
    while not is_over:
        observation, reward, fell, is_over, _ = env.step(policy.act(observation))
        assert not fell
        total += reward
    assert total > 9700
