"""How one command holds a run. None of it is stored: the next may be on another machine."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from footfall.core.config import Config
from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError
from footfall.learner.requests import Requests
from footfall.services.lifetime import on_signals
from footfall.services.ray_start import StartingNode, ray_session
from footfall.services.slurm import other_nodes, other_nodes_joining


@dataclass(frozen=True)
class Job:
    head: bool = False  # nodes may join
    slurm: bool = False
    requests: Requests = field(default_factory=Requests)

    @property
    def hosts(self) -> bool:
        """Whether the run has a Ray head that other hosts can reach."""
        return self.head or self._has_other_nodes

    @property
    def _has_other_nodes(self) -> bool:
        return self.slurm and other_nodes() > 0

    def hearing_signals(self) -> AbstractContextManager[None]:
        """From the command's start to its end, so that no warning kills a job unrequeued."""
        return on_signals(self.requests.signal) if self.slurm else nullcontext()

    def check(self, config: Config) -> None:
        if self.slurm and config.run_dir is None:
            raise InputError("--slurm needs --run-dir, to resume from when the job is requeued")
        if not self.hosts:
            return
        from footfall.services.run_head import own_ip

        what = "--head" if self.head else "a job on several nodes"
        if config.one_process:
            raise InputError(f"{what} needs Ray: add --no-one-process")
        if config.ray.address:
            raise InputError(f"{what} starts its own cluster: add --set ray.address=null")
        own_ip(config.ray.interface)

    def service(
        self, config: ServiceConfig, run_dir: Path
    ) -> AbstractContextManager[ServiceConfig]:
        from footfall.services.rpc.credentials import guarded

        return guarded(config, run_dir) if self.slurm else nullcontext(config)

    @contextmanager
    def on_ray(self, config: Config, run_dir: Path, node: StartingNode | None) -> Iterator[float]:
        """As `ray_session`."""
        if not self.hosts:
            with ray_session(config.ray, self.requests.interrupted, node) as cpus:
                yield cpus
            return
        from footfall.services.run_head import hosting

        with (
            hosting(config, run_dir, self.requests) as cpus,
            other_nodes_joining(run_dir) if self._has_other_nodes else nullcontext(),
        ):
            yield cpus
