"""Exceptions as status codes, and back."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from footfall.core.errors import InputError, RunError

# A trailer that tells the service's own words from gRPC's, which uses the same codes.
_OURS = "footfall-error"
_MAX_CHARACTERS = 600  # percent-encoded, any text of this length fits gRPC's 8 KiB of metadata
_INPUT_CODES = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNAUTHENTICATED)

log = logging.getLogger(__name__)


def refuse(context: grpc.ServicerContext, code: grpc.StatusCode, message: str) -> None:
    context.set_trailing_metadata(((_OURS, "1"),))
    context.abort(code, _one_line(message))


@contextmanager
def as_status(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except DecodeError:
        refuse(context, grpc.StatusCode.INVALID_ARGUMENT, "the request is malformed")
    except InputError as error:
        refuse(context, grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except RunError as error:
        refuse(context, grpc.StatusCode.UNAVAILABLE, str(error))
    except Exception as error:
        log.exception("a gRPC call failed")
        refuse(context, grpc.StatusCode.INTERNAL, f"the service failed: {error!r}")


def as_exception(error: grpc.RpcError, address: str) -> InputError | RunError:
    code, details = error.code(), _one_line(error.details() or "")
    trailers: Any = error.trailing_metadata()  # pairs, which the type stubs do not know
    if _OURS in dict(trailers or ()):
        return InputError(details) if code in _INPUT_CODES else RunError(details)
    match code:
        case grpc.StatusCode.UNAVAILABLE:
            # What comes before the cause lists the layers of gRPC that it passed through.
            cause = re.sub(r"^.*last error: \w+: \S+ ", "", details)
            return RunError(f"cannot reach {address}: {cause}")
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return RunError(f"{address} did not answer in time")
        case grpc.StatusCode.UNIMPLEMENTED:
            return InputError(f"{address} does not serve this call: use the learner's address")
        case _:
            return RunError(f"the call to {address} failed ({code.name}): {details}")


def _one_line(message: str) -> str:
    return " ".join(message.splitlines())[:_MAX_CHARACTERS]
