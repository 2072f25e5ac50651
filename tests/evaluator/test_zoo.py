import pytest

from footfall.core.config import Goal, StageConfig
from footfall.core.curriculum import Curriculum
from footfall.core.errors import InputError
from footfall.core.evaluation_config import ZooConfig
from footfall.core.scores import Episode, ZooEntry
from footfall.evaluator.scoring import score
from footfall.evaluator.zoo import Zoo


def episodes(*returns, falls=0, faults=0, successes=None, env=None):
    """The first `falls` fell, and the last `faults` were cut short."""
    return [
        Episode(
            seed=i,
            shaping_reward=value,
            env_reward=value if env is None else env,
            length=10 * (i + 1),
            fell=None if falls is None else i < falls,
            success=None if successes is None else i < successes,
            fault="it broke" if i >= len(returns) - faults else None,
        )
        for i, value in enumerate(returns)
    ]


@pytest.fixture
def add(tmp_path):
    """Adds an evaluation, through a new Zoo each time, and gives the records' holders."""

    def add(id, episodes, stage=0, complete=True, **config):
        origin = {"id": f"{id:06d}", "stage": stage, "steps": id, "updates": id, "seconds": id}
        entry = ZooEntry(**vars(score(episodes)), **origin, complete=complete)
        entry = Zoo(tmp_path).ranked(entry, ZooConfig(**config))
        Zoo(tmp_path).add("run", entry, b"model %d" % id, ZooConfig(**config))
        entries = [each for each in Zoo(tmp_path).entries() if each.stage == stage]
        return {record: int(each.id) for each in entries for record in each.records}

    return add


def test_means_cover_falls_and_those_without_stand_beside_them():
    scores = score(episodes(1, 5, 6, 8, falls=1))
    assert (scores.shaping_reward, scores.fall_rate, scores.length) == (5, 0.25, 25)
    assert scores.shaping_reward_without_falls == pytest.approx(19 / 3)
    assert (scores.seeds, scores.success_rate) == ((0, 1, 2, 3), None)


def test_an_evaluation_in_which_all_fall_still_has_a_mean():
    scores = score(episodes(1, 3, falls=2))
    assert (scores.env_reward, scores.env_reward_without_falls) == (2, None)


@pytest.mark.parametrize(("returns", "mean"), [((-100, -40, -1), -80), ((100, 40, 1), 47)])
def test_a_fault_is_no_fall_and_scores_as_the_worst(returns, mean):
    scores = score(episodes(*returns, faults=1, successes=3))
    assert (scores.env_reward, scores.faults, scores.fall_rate) == (mean, 1, 0)
    assert scores.success_rate == pytest.approx(2 / 3)


def test_nothing_but_faults_takes_no_record(add):
    add(1, episodes(-500, -500))
    assert set(add(2, episodes(-1, -1, faults=2)).values()) == {1}


def test_each_record_has_its_own_rule(add, tmp_path):
    add(1, episodes(*[-9] * 10, falls=0, env=5))
    add(2, episodes(*[-5] * 10, falls=2, env=7))
    held = add(3, episodes(*[-1] * 10, falls=3, env=9))  # 0.3 is not under 0.3
    assert held == {"shaping_reward": 3, "env_reward": 2, "fall_rate": 1}
    assert add(4, episodes(*[-8] * 10, falls=0, env=0))["fall_rate"] == 4  # a tie in falls
    assert Zoo(tmp_path).find().id == "000003"
    assert Zoo(tmp_path).model(Zoo(tmp_path).find("env_reward").id) == b"model 2"


def test_faults_count_against_the_fall_gate(add, tmp_path):
    assert "env_reward" not in add(1, episodes(*[1] * 10, falls=1, faults=2))
    with pytest.raises(InputError, match="low enough fall rate"):
        Zoo(tmp_path).find("env_reward")


def test_without_a_notion_of_falling_nothing_is_gated(add):
    assert add(1, episodes(1, 1, falls=None, faults=1)) == {"shaping_reward": 1, "env_reward": 1}


def test_the_success_record_is_the_best_where_there_is_one(add, tmp_path):
    add(1, episodes(1, 1, successes=2))
    add(2, episodes(9, 9, successes=1))
    assert Zoo(tmp_path).find().id == "000001"


def test_a_setting_ranks_by_the_episodes_without_a_fall(add):
    add(1, episodes(6, 6), rank_without_falls=True)
    assert add(2, episodes(0, 8, falls=1), rank_without_falls=True)["shaping_reward"] == 2
    assert add(3, episodes(50, 50, falls=2), rank_without_falls=True)["shaping_reward"] == 2


def test_each_stage_has_its_records_and_the_latest_has_the_best(add, tmp_path):
    add(1, episodes(100))
    assert add(2, episodes(3), stage=1)["shaping_reward"] == 2
    assert Zoo(tmp_path).find().id == "000002"
    assert "shaping_reward" in Zoo(tmp_path).find(id="1").records


def test_an_unfinished_evaluation_is_the_last_but_takes_no_record(add, tmp_path):
    add(1, episodes(1, 1))
    assert set(add(2, episodes(9), complete=False).values()) == {1}
    assert Zoo(tmp_path).find(id="last").id == "000002"


def test_former_holders_stay_up_to_the_limit_and_current_ones_always(add, tmp_path):
    add(1, episodes(0, 0, env=99), keep=2)
    for id, value in enumerate([1, 2, 3, 4, -1, -2, -3], start=2):
        add(id, episodes(value, value), keep=2)
    assert [int(entry.id) for entry in Zoo(tmp_path).entries()] == [1, 3, 4, 5, 8]
    files = sorted(int(file.stem) for file in (tmp_path / "zoo").glob("*.safetensors"))
    assert files == [1, 3, 4, 5, 7, 8]


@pytest.mark.parametrize("id", ["../index", "/etc/hostname", "7", ""])
def test_an_id_is_only_ever_looked_up(add, tmp_path, id):
    add(1, episodes(1))
    with pytest.raises(InputError, match="has no model"):
        Zoo(tmp_path).model(id)


@pytest.mark.parametrize("faults", [1, 9])
@pytest.mark.parametrize("falls", [None, 0])
def test_cutting_the_costly_episodes_short_wins_no_record_and_meets_no_goal(
    add, tmp_path, faults, falls
):
    add(1, episodes(*[-120] * 9, -920, falls=falls))
    cut = episodes(*[-120] * (10 - faults), *[-20] * faults, falls=falls, faults=faults)
    assert set(add(2, cut).values()) == {1}
    honest, crashed = Zoo(tmp_path).entries()
    passed = Curriculum([StageConfig()]).passed
    for goal in Goal(env_reward=-250), Goal(shaping_reward=-250):
        assert (passed(honest, goal), passed(crashed, goal)) == (True, False)
