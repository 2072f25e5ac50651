"""A Python user's callbacks. Roles leave their news here, and the learner's thread delivers it."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from footfall.core.errors import InputError, StopTraining
from footfall.core.reports import EvaluatorReport
from footfall.core.scores import Episode, ZooEntry
from footfall.learner.requests import Requests


@dataclass(frozen=True, kw_only=True)
class TrainingEpisode(Episode):
    steps: int  # of the whole run, when the learner heard of it
    stage: int  # likewise


@dataclass(frozen=True)
class Callbacks:
    on_episode: Callable[[TrainingEpisode], object] | None = None
    on_evaluation: Callable[[ZooEntry], object] | None = None

    def __post_init__(self) -> None:
        for name, callback in vars(self).items():
            if not (callback is None or callable(callback)):
                raise InputError(f"{name} must be a function, not {callback!r:.80}")


class Listener:
    """Calls each callback once for each piece of news, in order, until one raises an error."""

    def __init__(self, callbacks: Callbacks, requests: Requests) -> None:
        self._callbacks = callbacks
        self._requests = requests
        self._episodes: deque[Episode] = deque()
        self._last_id = -1

    def skip(self, zoo: Iterable[ZooEntry]) -> None:
        """The evaluations of earlier commands are no news."""
        self._last_id = max((int(entry.id) for entry in zoo if not entry.dropped), default=-1)

    def note(self, episodes: Iterable[Episode]) -> None:
        """Any thread may call this."""
        if self._callbacks.on_episode:
            self._episodes.extend(episodes)

    def deliver(self, steps: int, stage: int, scores: EvaluatorReport | None) -> None:
        for _ in range(len(self._episodes)):
            episode = TrainingEpisode(**vars(self._episodes.popleft()), steps=steps, stage=stage)
            self._call(self._callbacks.on_episode, episode)
        for entry in (*scores.earlier, scores.latest) if scores and scores.latest else ():
            if int(entry.id) > self._last_id:
                self._last_id = int(entry.id)
                self._call(self._callbacks.on_evaluation, entry)

    def _call[T](self, callback: Callable[[T], object] | None, news: T) -> None:
        if callback is None or self._requests.error:
            return
        try:
            callback(news)
        except StopTraining:
            self._requests.stop = True
        except BaseException as error:  # a debugger's `quit` too
            self._requests.error = error
