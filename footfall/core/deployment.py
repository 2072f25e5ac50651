"""The settings that say where a run's parts are. Secrets are named by file, never stored."""

from dataclasses import dataclass
from typing import Literal

from footfall.core.setting import Section, setting

# These say nothing of a run's results, and are not for a page or a log that is passed on.
DEPLOYMENT_KEYS = ("run_dir", "service", "redis", "ray", "wandb")


@dataclass(frozen=True)
class ServiceConfig(Section):
    host: str = setting("127.0.0.1", "The address to listen on. Off loopback, gRPC needs a token.")
    port: int = setting(0, "The gRPC port; 0 takes a free one.", ge=0, le=65535)
    metrics_port: int = setting(0, "The Prometheus port; 0 takes a free one.", ge=0, le=65535)
    advertise: str | None = setting(
        None, "The host name by which other roles reach this one. Unset: `host`, or the machine's."
    )
    token_file: str | None = setting(None, "A file that holds the token which clients must send.")
    tls_certificate: str | None = setting(None, "A PEM certificate chain; turns TLS on.")
    tls_key: str | None = setting(None, "The certificate's PEM private key.")


@dataclass(frozen=True)
class RedisConfig(Section):
    address: str = setting("127.0.0.1:6379", "The server's `HOST:PORT`.")
    password_file: str | None = setting(None, "A file that holds the server's password.")
    name: str = setting("default", "Keeps this run apart from others on the same server.")


@dataclass(frozen=True)
class RayConfig(Section):
    address: str | None = setting(
        None, "The `HOST:PORT` of a Ray cluster to join. Unset: a private one on this machine."
    )
    cpus_per_worker: float = setting(1, "CPUs that a worker reserves on a joined cluster.", ge=0)
    token_file: str | None = setting(
        None, "A file that holds that cluster's token. Unset: the variable `RAY_AUTH_TOKEN`."
    )
    interface: str | None = setting(
        None, "The network interface of a run's own head, such as `ib0`. Unset: the host name's."
    )
    exclude: tuple[str, ...] = setting(
        (), "Patterns of files in the launch directory that are not sent to that cluster's workers."
    )


@dataclass(frozen=True)
class WandbConfig(Section):
    project: str = setting("footfall", "The W&B project.")
    entity: str | None = setting(None, "The user or team. Unset: W&B's default.")
    name: str | None = setting(None, "The run's name. Unset: that of its directory.")
    group: str | None = setting(None, "Unset: in a sweep, the name of its folder.")
    job_type: str | None = setting(None, "Unset: in a sweep, the name of the trial's setting.")
    tags: tuple[str, ...] = setting((), "Labels for W&B's filters.")
    mode: Literal["online", "offline"] | None = setting(
        None, "`offline` only writes in the run's `wandb/`. Unset: `WANDB_MODE`, or online."
    )
