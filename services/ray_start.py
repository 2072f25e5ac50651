"""The one place where Ray starts.

Left alone, Ray queries cloud metadata addresses, reports usage, listens on every interface and
writes in the home directory. Each node here is kept by a process in a session of its own
(`ray_node.py`), so signals to the caller's process group do not reach it. The caller only connects.
"""

import json
import logging
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from footfall.core import machine
from footfall.core.deployment import RayConfig
from footfall.core.errors import RunError

LOOPBACK = "127.0.0.1"
PRESTARTED_WORKERS = 3  # the hub, an actor and an evaluation worker
MIB = 2**20
MAX_TEMP_PATH = 20  # Ray adds up to 83 bytes to it, and a socket's path holds 103

# Inherited by every process of a node.
NODE_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ROTATION_MAX_BYTES": str(5 * MIB),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",
}
# Set on a head, and handed on to the nodes that join it.
SYSTEM_CONFIG = {
    "memory_monitor_refresh_ms": 0,  # the pool replaces a worker that leaks, between episodes
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
}
SET_BY_INIT = {"PYTHONBREAKPOINT": ""}  # and would stay in the caller's environment


@dataclass(frozen=True)
class Node:
    """A Ray node on this host."""

    keeper: subprocess.Popen[str]
    head: str  # the cluster's HOST:PORT
    host: str
    directory: Path
    token: str


@contextmanager
def ray_session(config: RayConfig) -> Iterator[float]:
    """Connect this process to Ray, and yield the CPUs that each worker should reserve.

    The private Ray has no runtime env agent: its workers take no `runtime_env`.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield config.cpus_per_worker if config.address else 0
        return
    with (
        start_node(
            secrets.token_hex(32),
            node_ip_address=LOOPBACK,
            num_cpus=PRESTARTED_WORKERS,
            agents=(),
        ) as node,
        connect(node),
    ):
        yield 0


@contextmanager
def start_node(
    token: str, *, agents: tuple[str, ...] = ("runtime_env_agent",), **parameters: Any
) -> Iterator[Node]:
    """Run a node, given Ray's `RayParams`. Without a `gcs_address` it is a head."""
    directory = _temp_directory()
    parameters |= {
        "temp_dir": str(directory),
        "num_gpus": 0,
        "resources": {"TPU": 0},  # looking for TPUs can query a metadata host
        **_object_store(directory),
    }
    if "gcs_address" not in parameters:
        parameters["_system_config"] = SYSTEM_CONFIG
    options = {"parameters": parameters, "agents": agents, "parent": os.getpid()}
    environment = os.environ | NODE_ENVIRONMENT | _access(token, parameters["node_ip_address"])
    environment.pop("RAY_REDIS_ADDRESS", None)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        errors = stack.enter_context(tempfile.TemporaryFile("w+"))
        keeper = stack.enter_context(
            subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    Path(__file__).with_name("ray_node.py"),
                    json.dumps(options),
                ],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        )
        stack.callback(keeper.terminate)
        import ray  # noqa: F401  (while the node starts)

        assert keeper.stdout
        if not (answer := keeper.stdout.readline().split()):
            keeper.wait()
            errors.seek(0)
            raise RunError(f"Ray did not start:\n{errors.read()[-2000:].strip()}")
        yield Node(keeper, answer[0], answer[1], directory, token)


@contextmanager
def connect(node: Node, runtime_env: dict[str, Any] | None = None) -> Iterator[None]:
    """Make this process a driver on the node."""
    import ray
    from ray._private import ray_constants, utils

    with ExitStack() as stack:
        stack.enter_context(credentials(node.token, node.host))
        stack.callback(ray.shutdown)
        with (
            patch.object(utils, "set_sigterm_handler"),
            patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
            _environment(_access(node.token, node.host) | SET_BY_INIT),
        ):
            ray.init(
                node.head,
                runtime_env=runtime_env,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _node_ip_address=node.host,
                _temp_dir=str(node.directory),
            )
        yield


@contextmanager
def credentials(token: str, host: str) -> Iterator[None]:
    """Have Ray's clients in this process send the token, and take `host` as their address."""
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    loader = AuthenticationTokenLoader.instance()
    loader.reset_cache()
    with _environment(_access(token, host)):
        loader.has_token(ignore_auth_mode=True)  # caches it
    try:
        with patch.object(ray_constants, "ENABLE_RAY_CLUSTER", host != LOOPBACK):
            yield
    finally:
        loader.reset_cache()


def _access(token: str, host: str) -> dict[str, str]:
    return {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": token,
        # Otherwise Ray swaps a loopback address for the one on its route to 8.8.8.8.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(host != LOOPBACK)),
    }


@contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    """Unlike `patch.dict`, this never empties the environment under other threads."""
    before = {name: os.environ[name] for name in changes.keys() & os.environ.keys()}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _temp_directory() -> Path:
    short = len(os.fsencode(tempfile.gettempdir())) <= MAX_TEMP_PATH
    return Path(tempfile.mkdtemp(prefix="ray", dir=None if short else "/tmp"))


def _object_store(directory: Path, shm: Path = Path("/dev/shm")) -> dict[str, Any]:
    """Messages only pass through the store, so it is small. Ray takes no less than 75 MiB."""
    size = max(80 * MIB, min(256 * MIB, machine.memory_bytes() // 32))
    fits = os.access(shm, os.W_OK) and shutil.disk_usage(shm).free > size
    return {"object_store_memory": size, "plasma_directory": str(shm if fits else directory)}
