"""One trial of footfall in the side-by-side benchmark."""

from functools import cache
from math import floor
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from peers.referee import FRESH_SEEDS, Arena
from time_to_score import Watch
from trials import Plan, Point

import footfall

MARGIN = 0.1  # training stops this share above the goal, where a model is likely to hold it
LONG_MARGIN = 0.05  # returns rise slowly there


def run(plan: Plan, folder: Path) -> dict[str, Any]:
    """Models are tried on fresh seeds after the command has ended. If none holds the goal, the run
    resumes, and that second start counts on its clock.
    """
    watch, arena = Watch(folder), Arena(plan.env)

    @cache
    def on_fresh_seeds(model: Path) -> Point:
        act = footfall.load(model).act
        returns = arena.returns(lambda rows: np.array(list(map(act, rows))), FRESH_SEEDS)
        return watch.models[model]._replace(mean_return=floor(fmean(returns)))

    def in_time() -> dict[Path, float]:
        models = watch.models.items()
        return {model: point.mean_return for model, point in models if point.seconds <= plan.limit}

    def first_to_hold(goal: float) -> Point | None:
        passed = (on_fresh_seeds(model) for model, mean in in_time().items() if mean >= goal)
        return next((point for point in passed if point.mean_return >= goal), None)

    long = plan.long_goal is not None
    goal, margin = (plan.long_goal, LONG_MARGIN) if long else (plan.score, MARGIN)
    arguments = [f"--env={plan.env}", f"--seed={plan.seed}", "--set=learner.device=cpu"]
    arguments += [f"--set={change}" for change in plan.settings["set"]]
    starts = 0
    while not starts or not (first_to_hold(goal) or watch.seconds >= plan.limit):
        until = max([goal, *in_time().values()]) + margin * abs(goal)
        minutes = (plan.limit - watch.seconds) / 60
        result = watch.train([*arguments, f"--until-return={until}", f"--minutes={minutes}"])
        starts += 1

    long_result = None
    if long and (models := in_time()):
        long_result = first_to_hold(goal) or on_fresh_seeds(max(models, key=models.get))
    return {
        "reached": first_to_hold(plan.score),
        "long_result": long_result,
        "seconds": min(watch.seconds, plan.limit),
        "steps": result["steps"],
        "updates": result["updates"],
        "curve": [(s, steps, round(mean)) for s, steps, mean in watch.models.values()],
        "notes": watch.figures | {"starts": starts},
    }
