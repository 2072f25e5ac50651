"""Plays models, to watch them, save what they do, or hold them against a teacher."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from typing import Any

from footfall.core.errors import InputError, RunError
from footfall.core.files import OutputFile, PathLike, ending_in
from footfall.core.imports import without_collections
from footfall.core.rollout_file import encode_rollout, is_rollout, read_rollout
from footfall.core.rollouts import Frame, Played, Rollout, Trajectory
from footfall.core.scores import Record
from footfall.evaluator.rollout_scores import findings, score_trials
from footfall.evaluator.video import write_video
from footfall.evaluator.window import window
from footfall.services.display import display
from footfall.services.model_jobs import Job, Plan, env_key
from footfall.services.model_search import SUFFIX, Found, Where, find_models
from footfall.services.model_sweep import Paths, paths_of, sources_of, sweep, warn_of_faults
from footfall.services.rollout_request import Request, given_for_evaluation
from footfall.services.settings.sources import Sources
from footfall.services.standings import Result, Standing, best_first, record_named
from footfall.services.tables import printable
from footfall.sims.video import VIDEO_SUFFIXES

log = logging.getLogger(__name__)

_OPENGL = "; without a display, MuJoCo needs EGL or OSMesa, and MUJOCO_GL unset or naming it"


def rollout(
    models: Paths,
    *,
    env: str | Mapping[str, Any] | None = None,
    set: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    every: int = 1,
    most: int | None = None,
    where: Where = (),
    by: str | None = None,
    zoo: PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> list[Standing]:
    """Do as `footfall rollout` does, best first. `options` are the fields of `Request`."""
    request, record = Request(**options), record_named(by)
    sources = sources_of(env, episodes, seed, set or {})
    with display(enabled=progress):
        found = find_models(paths_of(models), every, most, where)
        return best_first(roll_out(found, sources, request, record, zoo))


def video_of(model: Path, sources: Sources, out: Path, **options: Any) -> Standing:
    """One episode of a model, as an MP4 or a GIF. `options` are more fields of `Request`."""
    return roll_out([Found(model)], sources, Request(video=out, **options))[0]


def roll_out(
    models: Sequence[Found],
    sources: Sources,
    request: Request,
    by: Record | None = None,
    zoo: PathLike | None = None,
) -> list[Standing]:
    """In the order of `models`. A saved rollout among them plays its saved actions."""
    videos = _outputs(request.video, VIDEO_SUFFIXES, models, force=request.force)
    saves = _outputs(request.save, (SUFFIX,), models, force=request.force)
    if all(is_rollout(found.path) for found in models):
        request.refuse_for_saved_actions(sources)
    if zoo:
        request.refuse_for_zoo()
    with ExitStack() as stack:
        show = stack.enter_context(window()) if request.window else None
        work = _Work(request, sources, videos, saves, show, bool(zoo))
        settings = request.settings(sources, len(models), for_zoo=bool(zoo))
        return sweep(models, settings, work.play, by, zoo, work.check)


def _outputs(
    name: PathLike | None, suffixes: Sequence[str], models: Sequence[Found], *, force: bool
) -> dict[int, OutputFile]:
    """By the `id` of each model. Those of several are numbered."""
    if name is None:
        return {}
    path = ending_in(name, suffixes)
    digits = len(str(len(models)))
    return {
        id(found): OutputFile(
            path.with_stem(f"{path.stem}-{number:0{digits}}") if models[1:] else path, force=force
        )
        for number, found in enumerate(models, 1)
    }


@dataclass(frozen=True)
class _Work:
    request: Request
    sources: Sources
    videos: dict[int, OutputFile]
    saves: dict[int, OutputFile]
    show: Callable[[Iterator[Frame]], Iterator[Frame]] | None
    for_zoo: bool

    def check(self, plans: list[Plan]) -> None:
        with without_collections():
            from footfall.actors.rollout import rehearse

        span = self.request.trial_episodes
        for plan in plans:
            if (count := len(plan.seeds)) % span:
                raise InputError(f"{count} episodes make no whole number of trials of {span}")
            try:
                self.request.latent_for(plan.read)
            except InputError as error:
                raise InputError(printable(f"{plan.path}: {error}")) from error
        for plan in {env_key(plan.env.build): plan for plan in plans}.values():
            rehearse(plan.env, plan.task.spaces, self.request.rollout(plan.env))

    def play(self, job: Job) -> Result:
        plan, request = job.plan, self.request
        env, span = plan.env, request.trial_episodes
        rollout, seeds = request.rollout(env), self._trials(plan)
        if plan.roster.tasks:
            rollout = replace(rollout, first_seed=seeds[0])
        if is_rollout(plan.path):
            if self.for_zoo:
                raise InputError("a saved rollout's actions cannot enter a zoo")
            request.refuse_for_saved_actions(self.sources)
            scripts = read_rollout(plan.path)
            past = request.past_termination or any(
                s.terminated[:-1].any() for s in scripts.values()
            )
            # Keeping a state restarts OpenSim's integrator, as it did when these were played.
            rollout = replace(rollout, scripts=scripts, keep=True, past_termination=past)
            seeds = list(scripts)
        rollout = replace(rollout, latent=request.latent_for(lambda: job.model))
        files = {"video": self.videos.get(id(plan.found)), "saved": self.saves.get(id(plan.found))}

        def run(screen: Callable[[Iterator[Frame]], object]) -> list[Played]:
            return job.pool.roll_out(job.model.encode(), env, seeds, rollout, job.cancel, screen)

        episodes = self._filmed(run, files["video"])
        job.cancel()
        if not episodes:
            raise RunError("the window was closed before an episode had ended")
        _report(plan, episodes, rollout)
        if file := files["saved"]:
            kept = {each.seed: each.trajectory for each in episodes if each.trajectory}
            if not kept:
                raise RunError(f"there is no step to save: {_cause(episodes)}")
            file.write(encode_rollout(job.model.with_header(env=env, scores=None), kept))
        more = findings(episodes, span) | {k: str(file.path) for k, file in files.items() if file}
        brief = [replace(episode, trajectory=None) for episode in episodes]
        return Result(score_trials(episodes, span), brief, more)

    def _trials(self, plan: Plan) -> list[int]:
        """Each one's first seed. A default of several trials grows to whole rounds of tasks."""
        span, size = self.request.trial_episodes, plan.roster.size
        count = len(plan.seeds) // span
        if count > 1 and {"episodes", "episodes_per_task"}.isdisjoint(
            given_for_evaluation(self.sources)
        ):
            count = ceil(count / size) * size
        return [plan.seeds.start + trial * span for trial in range(count)]

    def _filmed(
        self,
        run: Callable[[Callable[[Iterator[Frame]], object]], list[Played]],
        video: OutputFile | None,
    ) -> list[Played]:
        count, draft = 0, None

        def counted(frames: Iterator[Frame]) -> Iterator[Frame]:
            nonlocal count
            for frame in frames:
                count += 1
                yield frame

        def screen(frames: Iterator[Frame]) -> None:
            frames = self.show(counted(frames)) if self.show else counted(frames)
            if draft:
                write_video(draft, frames)
            for _ in frames:
                pass

        with ExitStack() as stack:
            draft = video and stack.enter_context(video.staged())
            episodes = run(screen)
            if self.request.filmed and not count:
                cause = _cause(episodes) or "the window was closed"
                raise RunError(f"cannot draw a frame: {cause}{_OPENGL * ('GL' in cause)}")
        return episodes


def _cause(episodes: Sequence[Played]) -> str:
    return next((each.fault for each in episodes if each.fault), "").partition("\n")[0]


def _report(plan: Plan, episodes: Sequence[Played], rollout: Rollout) -> None:
    warn_of_faults("a replay", plan, [each.replay.episode for each in episodes if each.replay])
    name = printable(str(plan.path))
    for episode in episodes:
        script, played = rollout.scripts.get(episode.seed), episode.trajectory
        if script and played and (step := _first_difference(script, played)) is not None:
            log.warning(
                "%s: from step %d on, the actions do not play as they were saved", name, step
            )
            return


def _first_difference(saved: Trajectory, played: Trajectory) -> int | None:
    rows = zip(saved.observations[1:], played.observations[1:], strict=False)
    return next((step for step, (a, b) in enumerate(rows, 1) if (a != b).any()), None)
