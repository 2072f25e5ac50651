"""Enters the best models of a sweep in a zoo that belongs to no run."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from footfall.core.errors import InputError, RunError
from footfall.core.evaluation_config import ZooConfig
from footfall.core.reports import first_changed
from footfall.core.scores import Record, Scores
from footfall.evaluator import offline
from footfall.evaluator.ranking import ranks
from footfall.evaluator.zoo import Zoo
from footfall.services.model_jobs import Outcome, Plan, env_key
from footfall.services.run_directory import RunDirectory
from footfall.services.standings import ONE_START, Result
from footfall.services.tables import printable

if TYPE_CHECKING:
    from footfall.actors.pool import Pool

log = logging.getLogger(__name__)


class Collection:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.expanduser()

    @contextmanager
    def reserved(self, plans: Sequence[Plan]) -> Iterator[None]:
        """Refuses, before any episode is played, a zoo that could not take these models."""
        if len({env_key(plan.env) for plan in plans}) > 1:
            if len({env_key(plan.env.build) for plan in plans}) == 1:
                raise InputError(
                    f"a zoo is for one reset step, and these models have several: add {ONE_START}"
                )
            ids = dict.fromkeys(plan.env.id for plan in plans)
            what = ", ".join(ids) + " with different settings" * (len(ids) == 1)
            raise InputError(f"a zoo is for one env, and these models have {what}: add --where")
        try:
            offline.check(self._folder, plans[0].env, plans[0].seeds)
        except OSError as error:
            raise InputError(f"cannot keep a zoo in {self._folder}: {error.strerror}") from error
        known = Zoo(self._folder).sources_behind(0, plans[0].env, plans[0].seeds)
        if name := first_changed(known, plans[0].task.sources):
            raise InputError(f"{name} has changed, so scores would not compare with the zoo's")
        with RunDirectory(self._folder).zoo_locked():
            yield

    def enter_winners(self, outcomes: Sequence[Outcome[Result]], pool: Pool) -> dict[Path, str]:
        """The ids of those that hold a record in the zoo afterwards."""
        played = [(each.plan, each.value) for each in outcomes if each.plan and each.value]
        if not played:
            return {}
        config, ids = played[0][0].config.zoo, {}
        for index in winners([result.scores for _, result in played], config):
            plan, (_, episodes, _) = played[index]
            source = printable(str(plan.path.absolute()))
            try:
                model = plan.read()
                entry = offline.enter(self._folder, model, plan.env, episodes, pool, source, config)
            except (InputError, RunError, OSError) as error:  # the sweep's scores still stand
                log.warning("%s", printable(f"{plan.path} is not entered in the zoo: {error}"))
            else:
                ids[plan.path] = entry.id
        holders = {entry.id for entry in Zoo(self._folder).entries() if entry.records}
        ids = {path: id for path, id in ids.items() if id in holders}
        log.info("models that took a record in the zoo of %s: %d", self._folder, len(ids))
        return ids


def winners(scores: Sequence[Scores], config: ZooConfig) -> list[int]:
    """The index of the best for each of a zoo's records, once each."""
    keys, found = [ranks(each, config) for each in scores], []
    records: tuple[Record, ...] = ("success_rate", "shaping_reward", "env_reward", "fall_rate")
    for record in records:
        rivals = {index: key[record] for index, key in enumerate(keys) if record in key}
        if rivals and any(getattr(each, record) is not None for each in scores):
            found.append(max(rivals, key=rivals.__getitem__))
    return list(dict.fromkeys(found))
