"""Ray on several hosts: running its nodes, and joining it as a driver."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from footfall.core.deployment import RayConfig
from footfall.core.errors import InputError, RunError
from footfall.services.launch_files import launch_files, pack
from footfall.services.ray_start import LOOPBACK, Node, connect, start_node
from footfall.services.rpc.addresses import check_address, join
from footfall.services.rpc.credentials import read_token
from footfall.services.waiting import wait_for

log = logging.getLogger(__name__)


def cluster_token(file: str | Path | None) -> str:
    if token := read_token(file) or os.environ.get("RAY_AUTH_TOKEN", "").strip():
        return token
    raise InputError(
        "a Ray cluster needs its token: set ray.token_file (for a node, --token-file) "
        "or RAY_AUTH_TOKEN"
    )


@contextmanager
def joined(config: RayConfig, stop: threading.Event) -> Iterator[None]:
    """Drive the cluster from a node without CPUs, with the launch directory as workers' own.

    The node is never shared: a driver dies with its node, and each role must restart alone.
    """
    assert config.address
    token = cluster_token(config.token_file)
    files = launch_files(Path.cwd(), config.exclude)
    route = wait_for_head(config.address, stop)
    if route is None:
        raise SystemExit(0)
    host, head = route
    with start_node(host, token, 0, gcs_address=head) as node:
        archive = node.directory / "launch.zip"
        pack(files, archive)
        with connect(node, {"working_dir": str(archive)}):
            archive.unlink()
            yield


def wait_for_head(address: str, stop: threading.Event) -> tuple[str, str] | None:
    """This host's IP on its way to the head, and the head's `IP:PORT`. None if stopped first."""
    return wait_for(f"the Ray head at {address}", lambda: route_to(address), OSError, stop)


def route_to(address: str) -> tuple[str, str]:
    parts = urlsplit(f"//{check_address(address)}")
    with socket.create_connection((parts.hostname, parts.port or 0), timeout=2) as probe:
        return probe.getsockname()[0], join(*probe.getpeername()[:2])


def run_head(
    host: str,
    port: int,
    token: str,
    cpus: int,
    stop: threading.Event,
    up: Callable[[Node], None],
    gpus: int = 0,
) -> None:
    """Run a head until `stop`. Other nodes reach it at `host`."""
    ip = _own_ip(host, port)
    with start_node(ip, token, cpus, num_gpus=gpus, gcs_server_port=port) as node:
        up(node)
        if _dies(node, stop):
            raise RunError("the Ray head has died")


def run_worker(
    head: str,
    port: int,
    token: str,
    cpus: int,
    stop: threading.Event,
    up: Callable[[Node], None],
    gpus: int = 0,
) -> None:
    """Run a node until `stop`. If it dies, or the head gives it up or restarts, it joins again."""
    while route := wait_for_head(head, stop):
        host = _own_ip(route[0], port)
        with start_node(
            host, token, cpus, num_gpus=gpus, gcs_address=route[1], node_manager_port=port
        ) as node:
            up(node)
            if _dies(node, stop):
                log.warning("this node has dropped out of the cluster; joining again")


def _dies(node: Node, stop: threading.Event) -> bool:
    while not stop.wait(0.2):
        if node.keeper.poll() is not None:
            return True
    return False


def _own_ip(host: str, port: int) -> str:
    """The IP of `host`, once it is known to be this machine's and to have the port free."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0])  # IPv4 first
        ip = ip_address(address[0])
        if ip.is_unspecified:
            raise InputError(f"--host must be an address that other nodes can reach, not {host}")
        socket.create_server((str(ip), port), family=family).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {join(host, port)}: {error}") from error
    return LOOPBACK if ip.is_loopback else str(ip)  # Ray takes 127.0.1.1 to mean every interface
