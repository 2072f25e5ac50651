"""Times the backward curriculum beside its rivals, or its changes of stage.

    python benchmarks/backward.py race --form default --seed 0 --minutes 15
    python benchmarks/backward.py change --actors 2

Any further argument goes to `footfall train backward`.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from time_to_score import FOOTFALL, Watch

from footfall.evaluator.zoo import Zoo
from footfall.learner.training import Training
from footfall.services.cli.main import app
from footfall.services.progress_files import read_status

FORMS = {
    "default": [],
    "one-step": ["backward.stride=1", "backward.skip=false", "backward.revisit=0"],
    # One stage, so that the same rule ends it.
    "plain": ["backward.stride=10000", "backward.revisit=0", "backward.stage_steps=1000000000"],
}
FRESH_EPISODES = 50


def settings(form: str) -> list[str]:
    return [part for setting in FORMS[form] for part in ("--set", setting)]


def race(form: str, arguments: list[str], folder: Path) -> dict[str, object]:
    """Seconds from launch to a passing score from step 0, and that model on fresh seeds."""
    watch = Watch(folder)
    result = watch.train(["backward", *settings(form), *arguments])
    zoo = Zoo(watch.run_dir)
    best = zoo.find()
    evaluate = [*FOOTFALL, "evaluate", zoo.file(best.id), f"--episodes={FRESH_EPISODES}"]
    evaluate += ["--seed=0", "--set=env.tracking.reset_step=0", "--json"]
    fresh = json.loads(subprocess.check_output(evaluate))
    assert best.start is not None
    is_done = best.solved and best.start.reset_step == 0
    passed = watch.models[folder / f"{best.id}.safetensors"] if is_done else None
    return {
        "form": form,
        "arguments": " ".join(arguments),
        "passed_s": passed and passed.seconds,
        "command_s": watch.seconds,
        "steps": result["steps"],
        "updates_per_s": round(result["updates"] / result["seconds"]),
        "reset_step": best.start.reset_step,
        "stages_passed": len({entry.stage for entry in zoo.entries() if entry.solved}),
        "fresh_share_from_0": round(fresh["env_reward"] / best.start.reference_steps, 3),
        "fresh_fall_rate": fresh["fall_rate"],
    }


def change(arguments: list[str], folder: Path) -> dict[str, object]:
    """From the learner's decision until it holds steps of the new stage from every actor."""
    began: dict[int, float] = {}
    arrived: dict[int, dict[str, float]] = {}
    advance, add = Training.advance, Training._add

    def timed_advance(training, passed):
        now = time.monotonic()
        advance(training, passed)
        began[training.curriculum.stage] = now

    def timed_add(training, chunk, *, new):
        arrived.setdefault(chunk.label.stage, {}).setdefault(chunk.label.life, time.monotonic())
        add(training, chunk, new=new)

    with patch.multiple(Training, advance=timed_advance, _add=timed_add):
        options = [*settings("one-step"), "--minutes=1.5", *arguments, f"--run-dir={folder}"]
        app(["train", "backward", *options], standalone_mode=False)
    actors = max(map(len, arrived.values()))
    whole = [stage for stage in began if len(arrived.get(stage, ())) == actors]
    seconds = [max(arrived[stage].values()) - began[stage] for stage in whole]
    return {
        "actors": actors,
        "changes": len(began),
        "over_before_every_actor_had_sent": len(began) - len(whole),
        "median_s": round(statistics.median(seconds), 3),
        "longest_s": round(max(seconds), 3),
        "restarts": read_status(folder).restarts,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("what", choices=["race", "change"])
    parser.add_argument("--form", choices=FORMS, default="default")
    options, arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        if options.what == "race":
            print(json.dumps(race(options.form, arguments, Path(name))))
        else:
            print(json.dumps(change(arguments, Path(name))))


if __name__ == "__main__":
    main()
