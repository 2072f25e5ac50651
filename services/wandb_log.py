"""Copies a run's metrics and videos to Weights & Biases. Its failures cost the run a warning."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from footfall.core.config import Config
from footfall.core.deployment import DEPLOYMENT_KEYS, WandbConfig
from footfall.core.errors import InputError
from footfall.core.wire import to_plain
from footfall.evaluator.zoo import Zoo
from footfall.services.lifetime import in_background
from footfall.services.redaction import Redactor
from footfall.services.run_directory import RunRecord

log = logging.getLogger(__name__)

STEPS = "learner/steps"  # the x axis. W&B's own step could not go back after a kill
SETTINGS: dict[str, Any] = {
    # Its system monitor can query a cloud metadata address.
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    # These would send the command line, the git remote and diff, the code and all that is printed.
    "x_disable_meta": True,
    "x_save_requirements": False,
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "console": "off",
    "silent": True,
    "init_timeout": 30,
    "finish_timeout": 60,
}


def check(config: WandbConfig | None) -> None:
    if config is None:
        return
    # A folder of W&B's logs in the working directory passes for a package without an origin.
    if not ((spec := find_spec("wandb")) and spec.origin):
        raise InputError("the setting wandb needs its extra: pip install 'footfall[wandb]'")
    wandb = _import()
    is_online = (config.mode or os.environ.get("WANDB_MODE", "online")) == "online"
    if is_online and not (wandb.run or wandb.login(prompt=False, verify=False)):
        raise InputError("W&B has no API key: run `wandb login`, or set wandb.mode to offline")


@contextmanager
def logging_to_wandb(
    record: RunRecord, run_dir: Path, scalars: Callable[[], dict[str, float]]
) -> Iterator[None]:
    if record.config.wandb is None:
        yield
        return
    videos = Zoo(run_dir).folder / "videos"
    sent = set(videos.glob("*.mp4"))

    def follow(stop: threading.Event) -> None:
        try:
            with _open(record, run_dir) as run:
                run.define_metric("*", step_metric=STEPS)
                seconds, ending = 0.0, False
                while not ending:
                    ending = stop.wait(max(2, seconds / 500))
                    values = scalars()
                    seconds = values.get("learner/training_seconds", 0)
                    run.log(values)
                    for file in sorted(set(videos.glob("*.mp4")) - sent):
                        sent.add(file)
                        _send_video(run, file, values[STEPS])
        except Exception as error:
            log.warning("W&B gets no more of this run: %s", error)

    with in_background(follow):
        yield


def _import() -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # its own errors and usage counts
    import wandb

    return wandb


def _open(record: RunRecord, run_dir: Path) -> Any:
    wandb, own = _import(), record.config.wandb
    assert own
    return wandb.init(
        **to_plain(own) | {"name": own.name or run_dir.name},
        id=record.id,
        resume="allow",
        reinit="create_new",  # the user's program may have a run of its own
        dir=run_dir,
        config=_public(record.config) | {"git": to_plain(record.starts[-1])},
        allow_val_change=True,
        settings=wandb.Settings(**SETTINGS),
    )


def _public(config: Config) -> dict[str, Any]:
    plain = {key: value for key, value in to_plain(config).items() if key not in DEPLOYMENT_KEYS}
    return dict(Redactor().settings(plain))


def _send_video(run: Any, file: Path, steps: float) -> None:
    with suppress(FileNotFoundError):  # the evaluator keeps only so many
        video = _import().Video(str(file), caption=f"model {file.stem}", format="mp4")
        run.log({STEPS: steps, "video": video})
