"""The two services: each call checks its request and hands it on."""

# ruff: noqa: N802 (gRPC names the methods)

import re
import threading
from collections.abc import Iterator
from contextlib import suppress

from grpc import ServicerContext

from footfall.core.errors import InputError, RunError, nearest
from footfall.core.scores import RECORDS, Record, ZooEntry
from footfall.services.rpc import service_pb2 as pb
from footfall.services.rpc.interfaces import RunControl, ZooShelf
from footfall.services.rpc.messages import split, to_message
from footfall.services.rpc.service_pb2_grpc import RunServiceServicer, ZooServiceServicer

MAX_WATCHERS = 32
WATCH_SECONDS = 0.5  # between a watcher's looks at the zoo


class RunServicer(RunServiceServicer):
    def __init__(self, control: RunControl) -> None:
        self._control = control

    def GetStatus(
        self, request: pb.GetStatusRequest, context: ServicerContext
    ) -> pb.GetStatusResponse:
        return pb.GetStatusResponse(status=to_message(pb.Status, self._control.status()))

    def Scale(self, request: pb.ScaleRequest, context: ServicerContext) -> pb.ScaleResponse:
        self._control.scale(request.actors)
        return pb.ScaleResponse()

    def Stop(self, request: pb.StopRequest, context: ServicerContext) -> pb.StopResponse:
        self._control.stop()
        return pb.StopResponse()

    def DownloadCheckpoint(
        self, request: pb.DownloadCheckpointRequest, context: ServicerContext
    ) -> Iterator[pb.DownloadCheckpointResponse]:
        for piece in split(self._control.checkpoint(_model_id(request.id))):
            yield pb.DownloadCheckpointResponse(piece=piece)


class ZooServicer(ZooServiceServicer):
    def __init__(self, zoo: ZooShelf, closing: threading.Event) -> None:
        self._zoo = zoo
        self._closing = closing
        self._watchers = threading.Semaphore(MAX_WATCHERS)

    def ListEntries(
        self, request: pb.ListEntriesRequest, context: ServicerContext
    ) -> pb.ListEntriesResponse:
        entries = [to_message(pb.ZooEntry, entry) for entry in self._zoo.entries()]
        return pb.ListEntriesResponse(entries=entries)

    def FindEntry(
        self, request: pb.FindEntryRequest, context: ServicerContext
    ) -> pb.FindEntryResponse:
        entry = self._zoo.find(
            by=_record(request.by) if request.HasField("by") else None,
            id=_model_id(request.id) if request.HasField("id") else None,
        )
        return pb.FindEntryResponse(entry=to_message(pb.ZooEntry, entry))

    def DownloadModel(
        self, request: pb.DownloadModelRequest, context: ServicerContext
    ) -> Iterator[pb.DownloadModelResponse]:
        for piece in split(self._zoo.model(_model_id(request.id))):
            yield pb.DownloadModelResponse(piece=piece)

    def WatchRecords(
        self, request: pb.WatchRecordsRequest, context: ServicerContext
    ) -> Iterator[pb.WatchRecordsResponse]:
        if not self._watchers.acquire(blocking=False):
            raise RunError(f"the zoo already has its limit of {MAX_WATCHERS} watchers")
        try:
            for entry in self._new_records(context):
                yield pb.WatchRecordsResponse(entry=to_message(pb.ZooEntry, entry))
        finally:
            self._watchers.release()

    def _new_records(self, context: ServicerContext) -> Iterator[ZooEntry]:
        held: set[tuple[str, Record]] = set()
        while context.is_active():
            last_look = self._closing.is_set()  # a run's final evaluation comes just before its end
            with suppress(RunError):  # a watch outlasts a restart of the evaluator
                entries = self._zoo.entries()
                yield from (e for e in entries if any((e.id, r) not in held for r in e.records))
                held = {(entry.id, record) for entry in entries for record in entry.records}
            if last_look:
                return
            self._closing.wait(WATCH_SECONDS)


def _model_id(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,20}|last", text):
        raise InputError(f"{text[:40]!r} is no model id: give a checkpoint's number, or last")
    return text


def _record(text: str) -> Record:
    if text not in RECORDS:
        raise InputError(f"{text[:40]!r} is no record{nearest(text[:40], RECORDS)}")
    return text
