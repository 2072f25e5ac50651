"""A run's control and its zoo, from another process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError
from footfall.core.reports import Status
from footfall.core.scores import Record, ZooEntry
from footfall.services.rpc import service_pb2 as pb
from footfall.services.rpc.addresses import check_address
from footfall.services.rpc.credentials import AUTHORIZATION, bearer, client_tls, read_token
from footfall.services.rpc.failures import as_exception
from footfall.services.rpc.messages import assemble, from_message
from footfall.services.rpc.service_pb2_grpc import RunServiceStub, ZooServiceStub

CALL_SECONDS = 10.0
DOWNLOAD_SECONDS = 600.0

_OPTIONS = (
    # gRPC has two kinds of proxy variable, and neither spares loopback.
    ("grpc.enable_http_proxy", 0),
    ("grpc.address_http_proxy_enabled_addresses", ""),
    ("grpc.use_local_subchannel_pool", 1),  # inherit no other call's back-off
    ("grpc.min_reconnect_backoff_ms", 3000),  # despite its name, the time allowed for connecting
    ("grpc.max_receive_message_length", 64 * 2**20),  # entries list their seeds
    # Pings end a stream whose server has frozen or been cut off.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
)


class Client:
    """A `RunControl` and a `ZooShelf`, which threads may share. `ca_file` turns TLS on.

    Each call makes its own connection, so the first one after a server's return succeeds. A lasting
    channel backs off, for up to two minutes if the name stopped resolving, as a container's does.
    """

    def __init__(self, address: str, token: str | None = None, ca_file: Path | None = None) -> None:
        self.address = check_address(address)
        self._headers = () if token is None else ((AUTHORIZATION, bearer(token)),)
        self._tls = None if ca_file is None else client_tls(ca_file)
        self._channels: set[grpc.Channel] = set()

    @classmethod
    def between_roles(cls, address: str, config: ServiceConfig) -> Self:
        """A client of a role that serves with the same token and certificate as `config`."""
        ca_file = None if config.tls_certificate is None else Path(config.tls_certificate)
        return cls(address, read_token(config.token_file), ca_file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancel the calls in progress."""
        for channel in self._channels.copy():
            channel.close()

    def status(self) -> Status:
        with self._connect() as channel:
            reply = RunServiceStub(channel).GetStatus(
                pb.GetStatusRequest(), **self._terms(CALL_SECONDS)
            )
        return from_message(Status, reply.status)

    def scale(self, actors: int) -> None:
        request = _request(pb.ScaleRequest, actors=actors)
        with self._connect() as channel:
            RunServiceStub(channel).Scale(request, **self._terms(CALL_SECONDS))

    def stop(self) -> None:
        with self._connect() as channel:
            RunServiceStub(channel).Stop(pb.StopRequest(), **self._terms(CALL_SECONDS))

    def checkpoint(self, id: str) -> bytes:
        request, terms = (
            _request(pb.DownloadCheckpointRequest, id=id),
            self._terms(DOWNLOAD_SECONDS),
        )
        with self._connect() as channel:
            replies = RunServiceStub(channel).DownloadCheckpoint(request, **terms)
            return assemble(reply.piece for reply in replies)

    def entries(self) -> list[ZooEntry]:
        with self._connect() as channel:
            reply = ZooServiceStub(channel).ListEntries(
                pb.ListEntriesRequest(), **self._terms(CALL_SECONDS)
            )
        return [from_message(ZooEntry, entry) for entry in reply.entries]

    def find(self, by: Record | None = None, id: str | None = None) -> ZooEntry:
        request = _request(pb.FindEntryRequest, by=by, id=id)
        with self._connect() as channel:
            reply = ZooServiceStub(channel).FindEntry(request, **self._terms(CALL_SECONDS))
        return from_message(ZooEntry, reply.entry)

    def model(self, id: str) -> bytes:
        request, terms = _request(pb.DownloadModelRequest, id=id), self._terms(DOWNLOAD_SECONDS)
        with self._connect() as channel:
            replies = ZooServiceStub(channel).DownloadModel(request, **terms)
            return assemble(reply.piece for reply in replies)

    def watch(self, seconds: float | None = None) -> Iterator[ZooEntry]:
        """The record holders, then each new one, until the server stops or `seconds` are over."""
        request, terms = pb.WatchRecordsRequest(), self._terms(seconds)
        with self._connect() as channel:
            try:
                for reply in ZooServiceStub(channel).WatchRecords(request, **terms):
                    yield from_message(ZooEntry, reply.entry)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise

    def _terms(self, seconds: float | None) -> dict[str, Any]:
        return {"timeout": seconds, "metadata": self._headers}

    @contextmanager
    def _connect(self) -> Iterator[grpc.Channel]:
        target = f"dns:///{self.address}"  # so that a host called "unix" is not read as a scheme
        if self._tls is None:
            channel = grpc.insecure_channel(target, _OPTIONS)
        else:
            channel = grpc.secure_channel(target, self._tls, _OPTIONS)
        self._channels.add(channel)
        try:
            yield channel
        except grpc.RpcError as error:
            raise as_exception(error, self.address) from error
        finally:
            self._channels.remove(channel)
            channel.close()


def _request[M: Message](kind: type[M], **fields: object) -> M:
    try:
        return kind(**fields)
    except ValueError as error:  # a number beyond 64 bits, or text that is not Unicode
        raise InputError(f"the request cannot be sent: {error}") from error
