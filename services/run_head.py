"""A run with a Ray head of its own, which nodes find through the run directory."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from math import ceil
from pathlib import Path

import psutil
from pydantic import ValidationError

from footfall.core import machine
from footfall.core.config import Config
from footfall.core.errors import InputError, RunError, nearest
from footfall.core.files import secret_file
from footfall.core.wire import from_json, to_json
from footfall.learner.defaults import ACTOR_BYTES
from footfall.learner.requests import Requests
from footfall.services.claim import CLAIM_FILE
from footfall.services.lifetime import in_background
from footfall.services.progress_files import read_status
from footfall.services.ray_cluster import route_to
from footfall.services.ray_start import LOOPBACK, Node, connect, start_node

log = logging.getLogger(__name__)

HEAD_FILE = "head.json"
LOOK_SECONDS = 1.0
LAUNCH_SECONDS = 30.0  # for a learner that resumes a finished run to claim its directory


@dataclass(frozen=True)
class Head:
    """The content of `HEAD_FILE`, for one life of the learner."""

    address: str
    token: str
    launch_dir: str  # on the shared file system, so nothing need be sent


@contextmanager
def hosting(config: Config, run_dir: Path, requests: Requests) -> Iterator[float]:
    """As `ray_session`. It keeps `requests.room` at the actors that the nodes have CPUs for."""
    import ray

    settings, cores = config.evaluation, machine.cores()
    scoring = settings.workers or int(settings.cpu_share * cores)
    spare = max(1, min(cores - scoring - config.learner.threads, _fitting(1 / 2)))
    each = config.ray.cpus_per_worker
    reserved = each * (settings.workers or 0)  # by the evaluator

    def count(stop: threading.Event) -> None:
        while not stop.is_set():
            cpus = ray.cluster_resources().get("CPU", 0) - reserved
            requests.room = max(1, int(cpus / (each or 1)))
            stop.wait(LOOK_SECONDS)

    requests.room = 1
    host, token = own_ip(config.ray.interface), secrets.token_hex(32)
    offered = ceil(max(spare, each) + reserved)
    with start_node(host, token, offered, Path.cwd()) as node, connect(node):
        head = Head(node.head, token, str(Path.cwd()))
        with secret_file(run_dir / HEAD_FILE, to_json(head)), in_background(count):
            log.info("nodes can join at %s: footfall node --join %s", node.head, run_dir)
            yield each


def actor_cpus() -> int:
    """What a node of a run offers: its cores, if it has the memory for an actor on each."""
    return max(1, min(machine.cores(), _fitting(1) - 1))


def serve_run(
    run_dir: Path,
    port: int,
    cpus: int,
    patience: float,
    stop: threading.Event,
    up: Callable[[Node], None],
) -> bool:
    """Be a node of each learner that the run has. Returns whether the run has finished.

    It also ends at `stop`, and after `patience` seconds without a learner.
    """
    began = seen = time.monotonic()
    said, has_joined = "", False
    while not stop.is_set():
        why = "it has no learner that was started with --head"
        if head := _read(run_dir):
            try:
                _serve(run_dir, head, port, cpus, stop, up)
            except (OSError, InputError, RunError) as error:  # a killed learner leaves its file
                why = f"{head.address}: {error}"
            else:
                seen, said, has_joined = time.monotonic(), "", True
                continue
        is_late = time.monotonic() - seen > patience
        is_settled = is_late or has_joined or time.monotonic() - began > LAUNCH_SECONDS
        if is_settled and not (run_dir / CLAIM_FILE).exists() and _has_finished(run_dir):
            return True
        if is_late:
            log.warning("giving up on %s (%s)", run_dir, why)
            return False
        if why != said and not _has_finished(run_dir):
            log.warning("waiting for %s (%s)", run_dir, said := why)
        stop.wait(LOOK_SECONDS)
    return _has_finished(run_dir)


def own_ip(interface: str | None) -> str:
    """The interface's address. With none named, that of this host's name, unless it is loopback."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = {
        name: ips
        for name, addresses in psutil.net_if_addrs().items()
        if name in up and (ips := [a.address for a in addresses if a.family == socket.AF_INET])
    }
    if interface:
        if interface not in found:
            raise InputError(
                f"ray.interface: {interface} has no IPv4 address here{nearest(interface, found)}"
            )
        return found[interface][0]
    outward = [ip for ips in found.values() for ip in ips if not ip_address(ip).is_loopback]
    if len(outward) > 1:
        with suppress(OSError):
            if (named := socket.gethostbyname(socket.gethostname())) in outward:
                return named
    return outward[0] if outward else LOOPBACK


def _serve(
    run_dir: Path,
    head: Head,
    port: int,
    cpus: int,
    stop: threading.Event,
    up: Callable[[Node], None],
) -> None:
    host, address = route_to(head.address)
    if not (directory := Path(head.launch_dir)).is_dir():
        raise InputError(f"the learner's working directory, {directory}, is not on this host")
    with start_node(
        host, head.token, cpus, directory, stop, gcs_address=address, node_manager_port=port
    ) as node:
        up(node)
        while not stop.wait(LOOK_SECONDS):
            if node.keeper.poll() is not None or _read(run_dir) != head:
                return


def _read(run_dir: Path) -> Head | None:
    """Only the user's own file: its head decides what code runs here."""
    with suppress(OSError, ValidationError), (run_dir / HEAD_FILE).open("rb") as file:
        if os.fstat(file.fileno()).st_uid == os.getuid():
            return from_json(Head, file.read())
    return None


def _has_finished(run_dir: Path) -> bool:
    with suppress(InputError):
        return read_status(run_dir).finished
    return False


def _fitting(share: float) -> int:
    return int(share * machine.memory_bytes() / ACTOR_BYTES)
