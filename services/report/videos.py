"""Films the best models. One that cannot be filmed leaves the reason in its place."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from footfall.core.errors import InputError, RunError
from footfall.core.evaluation_config import ZooConfig
from footfall.evaluator.ranking import ranks
from footfall.services.report.runs import Run
from footfall.services.report.tables import figure
from footfall.services.settings.sources import Sources
from footfall.services.tables import printable

log = logging.getLogger(__name__)

MOST_BYTES = 16 * 2**20  # of one video


@dataclass(frozen=True)
class Video:
    run: Run
    caption: str
    mp4: bytes | None = None


def film(runs: Sequence[Run], most: int, sources: Sources) -> list[Video]:
    """Of the `most` best runs, taken from each env in turn, as scores compare only within one."""
    by_env: dict[str, list[Run]] = {}
    for run in sorted((run for run in runs if run.best), key=_merit, reverse=True):
        by_env.setdefault(run.env, []).append(run)
    chosen = list(filter(None, chain(*zip_longest(*by_env.values()))))[:most]
    named = sources.plain().get("env", {}).get("id")
    # An `--env` that is one run's own is consent to that run's code, and no change to the others.
    return [
        _video(run, Sources() if named in by_env and named != run.env else sources)
        for run in runs
        if run in chosen
    ]


def _merit(run: Run) -> tuple[float, ...]:
    assert run.best
    return run.best.stage, *ranks(run.best, ZooConfig()).get("success_rate", ())


def _video(run: Run, sources: Sources) -> Video:
    from footfall.services.rollout import video_of

    assert run.best
    id = run.best.id
    log.info("filming model %s of %s", id, printable(run.name))
    with tempfile.TemporaryDirectory(prefix="footfall-") as folder:
        model, out = Path(folder, "model.safetensors"), Path(folder, "video.mp4")
        try:
            if not run.entries:
                raise InputError("its file is in the evaluator's zoo, which is not here")
            model.write_bytes(run.zoo.model(id))
            played = video_of(model, sources, out)
            if out.stat().st_size > MOST_BYTES:
                raise RunError("it is over 16 MiB: shorten it with --set env.time_limit=STEPS")
        except Exception as error:  # a user's simulator may raise anything
            reason = run.explain(error).replace(str(model), "the model")
            log.warning("no video of %s: %s", printable(run.name), printable(reason))
            return Video(run, f"No video of model {id}: {reason}")
        episode = played.each_episode[0]
        words = [f"return {figure(episode.env_reward)} in {episode.length:,} steps"]
        ends = {"a fall": episode.fell, "a success": episode.success, "a fault": episode.fault}
        words += filter(ends.get, ends)
        place = f" in {played.env.id}" if played.env and played.env.id != run.env else ""
        place += f", task {episode.task}," if episode.task else ""
        if played.env and played.env.tracking:
            place += f" from reset step {played.env.tracking.reset_step:,}"
        caption = f"Model {id}{place} on seed {episode.seed}: {', '.join(words)}"
        return Video(run, caption, out.read_bytes())
