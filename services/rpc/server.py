"""Starts and stops the gRPC server."""

import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError
from footfall.services.rpc import service_pb2_grpc as stubs
from footfall.services.rpc.addresses import advertised, cannot_listen, join, listening_ip
from footfall.services.rpc.credentials import read_token, server_tls
from footfall.services.rpc.gate import Gate
from footfall.services.rpc.interfaces import RunControl, ZooShelf
from footfall.services.rpc.servicers import MAX_WATCHERS, RunServicer, ZooServicer

MAX_REQUEST_BYTES = 64 * 2**10
THREADS = MAX_WATCHERS + 16  # a watcher keeps its thread; none is started before it is needed
GRACE_SECONDS = 5.0  # for the calls in progress at the end, among them the one that asked for it

_OPTIONS = (
    ("grpc.so_reuseport", 0),  # else two runs on one port would each get some of the calls
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # Pings free the threads of clients that have vanished; clients may ping too.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),
)


@contextmanager
def serve_rpc(
    config: ServiceConfig, control: RunControl | None = None, zoo: ZooShelf | None = None
) -> Iterator[str]:
    """Serve whichever of the two is given, and yield the `HOST:PORT` by which others reach it."""
    token = read_token(config.token_file)
    if token is None and not listening_ip(config).is_loopback:
        raise InputError(f"service.host {config.host} is not loopback: set service.token_file")
    threads = ThreadPoolExecutor(THREADS, thread_name_prefix="grpc")
    server = grpc.server(threads, interceptors=[Gate(token)], options=_OPTIONS)
    closing = threading.Event()
    names = []
    if control is not None:
        stubs.add_RunServiceServicer_to_server(RunServicer(control), server)
        names.append("footfall.v1.RunService")
    if zoo is not None:
        stubs.add_ZooServiceServicer_to_server(ZooServicer(zoo, closing), server)
        names.append("footfall.v1.ZooService")
    checks = health.HealthServicer()
    for name in names:
        checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    port = _listen(server, config)
    server.start()
    try:
        yield advertised(config, port)
    finally:
        checks.enter_graceful_shutdown()
        closing.set()
        server.stop(GRACE_SECONDS).wait()
        threads.shutdown(wait=False, cancel_futures=True)


def _listen(server: grpc.Server, config: ServiceConfig) -> int:
    ip, tls = listening_ip(config), server_tls(config)
    address = join(ip, config.port)
    try:
        # A trial, because gRPC does not say why it cannot bind.
        family = socket.AF_INET if ip.version == 4 else socket.AF_INET6
        socket.create_server((str(ip), config.port), family=family).close()
        return server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
    except OSError as error:
        raise cannot_listen(config, "port", error) from error
    except RuntimeError as error:
        raise cannot_listen(config, "port", OSError("gRPC refused it")) from error
