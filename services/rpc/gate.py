"""What every call passes through: the token check, then parsing and the reporting of failures."""

import hmac
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from footfall.services.rpc.credentials import AUTHORIZATION, bearer
from footfall.services.rpc.failures import as_status, refuse
from footfall.services.rpc.service_pb2 import DESCRIPTOR

_HEALTH = "/grpc.health.v1.Health/"


class Gate(grpc.ServerInterceptor):
    def __init__(self, token: str | None) -> None:
        self._expected = None if token is None else bearer(token).encode()

    def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Any],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        call = handler_call_details
        if not call.method.startswith(_HEALTH) and not self._admits(call):
            # As a stream handler it answers any kind of call, without waiting for a request.
            return grpc.stream_stream_rpc_method_handler(_refuse_token)
        handler = continuation(call)
        ours = handler is not None and call.method.startswith(f"/{DESCRIPTOR.package}.")
        return _reporting(handler) if ours else handler

    def _admits(self, call: grpc.HandlerCallDetails) -> bool:
        sent = str(dict(call.invocation_metadata).get(AUTHORIZATION, ""))
        return self._expected is None or hmac.compare_digest(sent.encode(), self._expected)


def _refuse_token(_requests: object, context: grpc.ServicerContext) -> Any:
    refuse(context, grpc.StatusCode.UNAUTHENTICATED, "the service's token is missing or wrong")


def _reporting(handler: Any) -> Any:
    """The handler, parsing its own request: gRPC would report a malformed one as INTERNAL."""

    def unary(request: bytes, context: grpc.ServicerContext) -> Any:
        with as_status(context):
            return handler.unary_unary(handler.request_deserializer(request), context)

    def stream(request: bytes, context: grpc.ServicerContext) -> Iterator[Any]:
        with as_status(context):
            yield from handler.unary_stream(handler.request_deserializer(request), context)

    if handler.response_streaming:
        return grpc.unary_stream_rpc_method_handler(stream, None, handler.response_serializer)
    return grpc.unary_unary_rpc_method_handler(unary, None, handler.response_serializer)
