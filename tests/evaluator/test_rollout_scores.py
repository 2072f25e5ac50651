import numpy as np
import pytest
from scipy import stats

from footfall.core.rollouts import Agreement, Played, Prediction
from footfall.evaluator.rollout_scores import findings, score_trials


def test_repeating_a_task_does_not_narrow_an_interval():
    returns = [1, 5, 6, 12]
    episodes = [Played(i, 0, r, 9, r < 6) for i, r in enumerate(np.repeat(returns, 3).tolist())]
    scores = score_trials(episodes, 3)
    assert scores.env_reward_interval == pytest.approx(
        stats.ttest_1samp(returns, 0).confidence_interval()
    )
    assert scores.fall_rate_interval == pytest.approx(
        stats.binomtest(2, 4).proportion_ci(method="wilson")
    )


def test_each_episode_of_the_trial_has_its_own_scores():
    episodes = [Played(i, 0, reward, 9) for i, reward in enumerate([1, 10, 3, 20])]
    assert [scores.env_reward for scores in findings(episodes, 2)["trial"]] == [2, 15]


def test_agreement_and_errors_are_over_steps():
    found = findings(
        [
            Played(0, length=1, agreement=Agreement(1, 0), prediction=Prediction(2, 4, 16)),
            Played(1, length=3, agreement=Agreement(0, 0.4), prediction=Prediction(4, 0, 0)),
        ],
        1,
    )
    names = "agreement", "action_error", "predicted_reward", "reward_error", "reward_rmse"
    assert [found[name] for name in names] == pytest.approx([0.25, 0.3, 3, 1, 2])


def test_the_interval_of_agreement_is_students_where_episodes_are_equally_long():
    shares = [0.4, 0.5, 0.45, 0.6, 0.55]
    episodes = [Played(i, length=20, agreement=Agreement(s, None)) for i, s in enumerate(shares)]
    assert findings(episodes, 1)["agreement_interval"] == pytest.approx(
        stats.ttest_1samp(shares, 0).confidence_interval()
    )
