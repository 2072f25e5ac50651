"""Videos of the models that the evaluator scores, of which a bounded number stay."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from footfall.core.errors import InputError, RunError
from footfall.core.evaluation_config import EvaluationConfig
from footfall.core.rollouts import Rollout
from footfall.core.scores import ZooEntry
from footfall.evaluator.contest import Workers
from footfall.evaluator.video import write_video
from footfall.evaluator.zoo import Zoo

log = logging.getLogger(__name__)


class ZooVideos:
    def __init__(self, zoo: Zoo, settings: EvaluationConfig, workers: Workers) -> None:
        self._zoo = zoo
        self._folder = zoo.folder / "videos"
        self._settings = settings
        self._workers = workers
        self._failure = ""

    def due(self, entry: ZooEntry, *, is_last: bool) -> list[ZooEntry]:
        """After an entry's evaluation. The run's end may have cut the best model's video short."""
        if not self._settings.videos:
            return []
        chosen = entry.complete if self._settings.video_of == "scored" else bool(entry.records)
        wanted = [self._zoo.find()] * is_last + [entry] * chosen
        by_id = {each.id: each for each in wanted if each.complete}
        return [each for id, each in by_id.items() if not (self._folder / f"{id}.mp4").exists()]

    def film(self, entry: ZooEntry, cancel: Callable[[], bool]) -> None:
        """Its first fixed seed. A video that fails costs the run nothing but a warning."""
        stage = self._folder / ".partial"  # a killed evaluator may have left one
        try:
            shutil.rmtree(stage, ignore_errors=True)
            stage.mkdir(parents=True)
            file, (model, episodes) = stage / f"{entry.id}.mp4", self._zoo.read(entry.id)
            env, steps = model.header.env, self._settings.video_steps
            if (episodes[0].length if episodes else entry.length or 0) > steps:
                env = replace(env, time_limit=steps)
            played = self._workers.roll_out(
                *(model.encode(), env, entry.seeds[:1]),
                *(Rollout(speed=1), cancel, partial(write_video, file)),
            )
            if played and file.exists():
                file.replace(self._folder / file.name)
                self._prune()
            elif played:
                raise RunError(played[0].fault or "the env gives no frames")
        except (InputError, RunError, OSError) as error:
            if str(error) != self._failure:
                log.warning("no video of model %s: %s", entry.id, error)
            self._failure = str(error)
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def _prune(self) -> None:
        """The oldest go first, but those of record holders go last."""
        holders = {entry.id for entry in self._zoo.entries() if entry.records}
        files = [file for file in self._folder.glob("*.mp4") if file.stem.isdigit()]
        files.sort(key=lambda file: (file.stem in holders, int(file.stem)))
        for file in files[: -self._settings.videos]:
            file.unlink()
