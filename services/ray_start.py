"""The one place where Ray starts.

Left alone, Ray queries cloud metadata addresses, reports usage, listens on every interface and
writes in the home directory. Each node here is kept by a process in a session of its own
(`ray_node.py`), so signals to the caller's process group do not reach it. The caller only connects.
"""

import json
import logging
import os
import secrets
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from footfall.core import machine
from footfall.core.deployment import RayConfig
from footfall.core.errors import InputError, RunError
from footfall.core.imports import without_collections
from footfall.core.job_signals import children_shielded
from footfall.services import ray_node

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
MIB = 2**20
MAX_TEMP_PATH = 20  # Ray adds up to 83 bytes to it, and a socket's path holds 103
NODE_DIED = "this host's Ray node has died, or has lost its head"
SAVING_SECONDS = 10  # calls to a dead node can block for ever, so the process is then cut off

# Inherited by every process of a node.
NODE_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    # Otherwise Ray swaps a loopback address for the one on its route to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ROTATION_MAX_BYTES": str(5 * MIB),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",
}
# Set on a head, and handed on to the nodes that join it.
SYSTEM_CONFIG = {
    "memory_monitor_refresh_ms": 0,  # the pool replaces a worker that leaks, between episodes
    "worker_niceness": 0,  # at Ray's 15, any other job starves the hub and looks like a hang
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "max_direct_call_object_size": 8 * MIB,  # a chunk takes 2.5 times as long through the store
    "health_check_period_ms": 1000,  # five refusals in a row mean that a node has died
}


@dataclass(frozen=True)
class Node:
    """A Ray node on this host."""

    keeper: subprocess.Popen[str]
    head: str  # the cluster's HOST:PORT
    host: str
    token: str
    directory: Path


# A node that is on its way. Its context begins once it is up, and ends it.
StartingNode = Callable[[], AbstractContextManager[Node]]


@contextmanager
def head_start(config: RayConfig, **parameters: Any) -> Iterator[StartingNode | None]:
    """Starts the private node that `ray_session` will need, while the caller does other work."""
    if _is_connected() or config.address:
        yield None
    else:
        with _starting_private_node(**parameters) as node:
            yield node


@contextmanager
def ray_session(
    config: RayConfig, stop: threading.Event | None = None, starting: StartingNode | None = None
) -> Iterator[float]:
    """Connect this process to Ray, and yield the CPUs that each worker should reserve.

    If `stop` is set while a cluster's head is awaited, this raises `SystemExit(0)`. If the node
    dies, this process gets SIGTERM and the block ends in a `RunError`. The private Ray has no
    runtime env agent: its workers take no `runtime_env`.
    """
    if _is_connected():
        yield config.cpus_per_worker if config.address else 0
    elif config.address:
        from footfall.services.ray_cluster import joined

        with joined(config, stop or threading.Event()):
            yield config.cpus_per_worker
    else:
        with ExitStack() as stack:
            starting = starting or stack.enter_context(_starting_private_node())
            with without_collections():
                import ray  # noqa: F401  (while the node starts)
            with starting() as node, connect(node):
                yield 0


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def start_node(
    host: str,
    token: str,
    cpus: int,
    launch_dir: Path | None = None,
    stop: threading.Event | None = None,
    **parameters: Any,
) -> Iterator[Node]:
    """Run a node, with any more of Ray's `RayParams`. Without a `gcs_address` it is a head.

    Its workers run in `launch_dir`, or else in the one that their driver sends. `stop` cuts the
    start short, with a `RunError`.
    """
    with _starting_node(host, token, cpus, parameters, launch_dir, stop) as up, up() as node:
        yield node


def _starting_private_node(**parameters: Any) -> AbstractContextManager[StartingNode]:
    return _starting_node(LOOPBACK, secrets.token_hex(32), machine.cores(), parameters, Path())


@contextmanager
def _starting_node(
    host: str,
    token: str,
    cpus: int,
    parameters: dict[str, Any],
    launch_dir: Path | None,
    stop: threading.Event | None = None,
) -> Iterator[StartingNode]:
    directory = _temp_directory()
    parameters |= {
        "node_ip_address": host,
        "temp_dir": str(directory),
        "num_cpus": cpus,
        "num_gpus": parameters.get("num_gpus", 0),
        "resources": {"TPU": 0},  # looking for TPUs can query a metadata host
        **object_store(directory),
    }
    if "gcs_address" not in parameters:
        parameters["_system_config"] = SYSTEM_CONFIG
    options = {"parameters": parameters, "private": bool(launch_dir), "parent": os.getpid()}
    variables = os.environ | NODE_ENVIRONMENT | _access(token)
    variables.pop("RAY_REDIS_ADDRESS", None)  # would keep the cluster's state on that server
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        errors = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        with children_shielded():
            keeper = subprocess.Popen(
                [sys.executable, "-P", ray_node.__file__, json.dumps(options)],
                cwd=launch_dir,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        stack.enter_context(keeper)
        stack.callback(keeper.send_signal, ray_node.END)

        @contextmanager
        def up() -> Iterator[Node]:
            assert keeper.stdout
            while stop and not select.select([keeper.stdout], [], [], 0.2)[0]:
                if stop.is_set():
                    raise RunError("Ray was stopped as it started")
            answer = keeper.stdout.readline().strip()
            if answer == ray_node.REFUSED:
                raise InputError(f"the Ray head at {parameters['gcs_address']} refuses this token")
            if not answer:
                errors.seek(0)
                raise RunError(f"Ray did not start:\n{errors.read()[-2000:].strip()}")
            with stack:
                yield Node(keeper, answer, host, token, directory)

        yield up


@contextmanager
def connect(node: Node, runtime_env: dict[str, Any] | None = None) -> Iterator[None]:
    """Make this process a driver on the node."""
    import ray
    from ray._private import ray_constants, utils
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    forget_token = AuthenticationTokenLoader.instance().reset_cache
    forget_token()
    try:
        with (
            patch.object(utils, "set_sigterm_handler"),
            patch.multiple(
                ray_constants,
                RAY_DISABLE_FAILURE_SIGNAL_HANDLER=True,  # it takes SIGTERM too
                RAY_ENABLE_UV_RUN_RUNTIME_ENV=False,  # it would reinstall for each worker
                ENABLE_RAY_CLUSTER=False,  # as in NODE_ENVIRONMENT
            ),
            # Ray caches the token. It sets PYTHONBREAKPOINT, which is put back with the rest.
            environment(_access(node.token) | {"PYTHONBREAKPOINT": ""}),
        ):
            ray.init(
                node.head,
                runtime_env=runtime_env,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _node_ip_address=node.host,
                _temp_dir=str(node.directory),
                _skip_env_hook=True,
            )
        with _ending_with(node):
            yield
    finally:
        ray.shutdown()
        forget_token()


@contextmanager
def _ending_with(node: Node) -> Iterator[None]:
    """A driver whose node has died would wait for ever. This has it save, and then fail."""
    over, died = threading.Event(), threading.Event()

    def watch() -> None:
        while node.keeper.poll() is None:
            if over.wait(0.2):
                return
        died.set()
        log.error("%s: stopping", NODE_DIED)
        for _ in range(SAVING_SECONDS):  # a second signal ends the wait for the last scores
            os.kill(os.getpid(), signal.SIGTERM)
            if over.wait(1):
                return
        os._exit(1)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
    if died.is_set():
        raise RunError(NODE_DIED)


def object_store(directory: Path, shm: Path = Path("/dev/shm")) -> dict[str, Any]:
    """Messages only pass through the store, so it is small. Ray takes no less than 75 MiB."""
    size = max(80 * MIB, min(256 * MIB, machine.memory_bytes() // 32))
    fits = os.access(shm, os.W_OK) and shutil.disk_usage(shm).free > size
    return {"object_store_memory": size, "plasma_directory": str(shm if fits else directory)}


def _access(token: str) -> dict[str, str]:
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}


@contextmanager
def environment(changes: dict[str, str]) -> Iterator[None]:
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
