"""Tokens and certificates, checked as they are read: gRPC's own refusals name no cause."""

import re
import secrets
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import grpc

from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError
from footfall.core.files import secret_file

AUTHORIZATION = "authorization"
TOKEN_FILE = "service.token"


def read_token(file: str | Path | None) -> str | None:
    """The token in a file, without the line end or byte order mark that an editor adds."""
    if file is None:
        return None
    token = _read(file, "token file").decode("utf-8-sig", "replace").strip()
    return _check_token(token, f"the token in {file}")


@contextmanager
def guarded(config: ServiceConfig, run_dir: Path) -> Iterator[ServiceConfig]:
    """With a token, made in the run if it has none: on a shared host, loopback is not private."""
    if config.token_file:
        yield config
    else:
        with secret_file(run_dir / TOKEN_FILE, secrets.token_hex(32).encode()):
            yield with_run_token(config, run_dir)


def with_run_token(config: ServiceConfig, run_dir: Path) -> ServiceConfig:
    file = run_dir / TOKEN_FILE
    return replace(config, token_file=config.token_file or (str(file) if file.exists() else None))


def bearer(token: str) -> str:
    """The value of a call's `AUTHORIZATION` header."""
    return f"Bearer {_check_token(token, 'the token')}"


def server_tls(config: ServiceConfig) -> grpc.ServerCredentials | None:
    certificate, key = config.tls_certificate, config.tls_key
    if certificate is None and key is None:
        return None
    if certificate is None or key is None:
        raise InputError("TLS needs both service.tls_certificate and service.tls_key")
    pair = _read(key, "TLS key"), _read(certificate, "TLS certificate")
    try:  # without a password, OpenSSL would prompt for an encrypted key's
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError as error:
        raise InputError(
            f"{certificate} and {key} are not a PEM certificate and its unencrypted key"
        ) from error
    return grpc.ssl_server_credentials([pair])


def client_tls(ca_file: Path) -> grpc.ChannelCredentials:
    certificates = _read(ca_file, "certificate")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(ca_file)
    except ssl.SSLError as error:
        raise InputError(f"{ca_file} holds no PEM certificate") from error
    return grpc.ssl_channel_credentials(certificates)


def _check_token(token: str, source: str) -> str:
    if not re.fullmatch(r"[!-~]{1,4096}", token):
        raise InputError(f"{source} must be 1 to 4096 printable ASCII characters, without spaces")
    return token


def _read(file: str | Path, what: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the {what} {file}: {error.strerror}") from error
