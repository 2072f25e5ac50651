"""Where a service listens, and how others name it."""

import os
import re
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address

from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", re.ASCII)


def join(host: object, port: int) -> str:
    return f"[{host}]:{port}" if ":" in str(host) else f"{host}:{port}"


def check_address(address: str) -> str:
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < int(match[1]) < 2**16:
        raise InputError(f"{address!r} is no HOST:PORT")
    return address


def listening_ip(config: ServiceConfig) -> IPv4Address | IPv6Address:
    """One address for `host`: given a name with several, gRPC settles for whichever is free."""
    try:
        found = socket.getaddrinfo(config.host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InputError(f"service.host {config.host!r} does not resolve") from error
    return min((ip_address(entry[4][0]) for entry in found), key=lambda ip: ip.version)


def advertised(config: ServiceConfig, port: int) -> str:
    """The `HOST:PORT` by which others reach a port of this service."""
    own = socket.gethostname() if listening_ip(config).is_unspecified else config.host
    return join(config.advertise or own, port)


def cannot_listen(config: ServiceConfig, setting: str, error: OSError) -> InputError:
    address = join(config.host, getattr(config, setting))
    reason = os.strerror(error.errno) if error.errno else error
    return InputError(f"cannot listen on {address} (service.host, service.{setting}): {reason}")
