import os
import socket
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError, RunError
from footfall.services.rpc.addresses import advertised
from footfall.services.rpc.client import Client
from footfall.services.rpc.server import serve_rpc


def refusal(**settings):
    with pytest.raises(InputError) as raised, serve_rpc(ServiceConfig(**settings)):
        pass
    return str(raised.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_off_loopback_it_needs_a_token(host):
    assert "service.token_file" in refusal(host=host)


@pytest.mark.parametrize("token", [None, "s3cre", "s3cret1", "S3CRET"])
def test_only_the_right_token_is_admitted(run, status, token_file, token):
    config = ServiceConfig(token_file=token_file)
    with serve_rpc(config, run, run) as address:
        client = Client(address, token)
        for call in client.stop, lambda: client.model("7"), lambda: next(client.watch()):
            with pytest.raises(InputError, match="token is missing or wrong"):
                call()
        assert run.calls == []
        assert Client(address, "s3cret").status() == status
        assert Client.between_roles(address, config).status() == status


@pytest.mark.parametrize("content", [b"", b" \n", b"two words", b"\xff\xfe"])
def test_a_token_file_without_a_token_is_refused(tmp_path, content):
    (tmp_path / "token").write_bytes(content)
    assert "printable ASCII" in refusal(token_file=str(tmp_path / "token"))


def test_a_missing_token_file_is_refused(tmp_path):
    assert "No such file" in refusal(token_file=str(tmp_path / "token"))


def test_health_checks_need_no_token(run, token_file):
    with (
        serve_rpc(ServiceConfig(token_file=token_file), zoo=run) as address,
        grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        for service in "", "footfall.v1.ZooService":
            request = health_pb2.HealthCheckRequest(service=service)
            reply = health_pb2_grpc.HealthStub(channel).Check(request, timeout=10)
            assert reply.status == reply.SERVING


def test_tls_serves_only_clients_that_trust_the_certificate(run, status, certify):
    certificate, key = certify("own")
    config = ServiceConfig(tls_certificate=certificate, tls_key=key)
    with serve_rpc(config, run) as address:
        assert Client.between_roles(address, config).status() == status
        for ca_file in None, Path(certify("other")[0]):
            with pytest.raises(RunError, match="cannot reach"):
                Client(address, ca_file=ca_file).status()


def test_tls_works_with_a_certificate_that_an_authority_issued(run, status, certify):
    authority = certify("authority")
    certificate, key = certify("issued", authority)
    config = ServiceConfig(tls_certificate=certificate, tls_key=key)
    with serve_rpc(config, run) as address:
        assert Client(address, ca_file=Path(authority[0])).status() == status
        assert Client.between_roles(address, config).status() == status


def test_unusable_tls_files_are_refused(certify):
    (certificate, _), (_, other_key) = certify("own"), certify("other")
    assert "both" in refusal(tls_certificate=certificate)
    assert "both" in refusal(tls_key=other_key)
    assert "are not a PEM" in refusal(tls_certificate=certificate, tls_key=other_key)
    with pytest.raises(InputError, match="holds no PEM certificate"):
        Client("127.0.0.1:1", ca_file=Path(other_key))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_taken_port_is_refused(address, host):
    port = int(address.split(":")[1])
    assert refusal(host=host, port=port).endswith("service.port): Address already in use")


def test_no_other_server_can_share_the_port(address):
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("127.0.0.1", int(address.split(":")[1])), reuse_port=True)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "127.0.0.1:5"),
        ({"host": "::1"}, "[::1]:5"),
        ({"host": "0.0.0.0"}, f"{socket.gethostname()}:5"),
        ({"host": "0.0.0.0", "advertise": "learner"}, "learner:5"),
    ],
)
def test_the_advertised_address(settings, expected):
    assert advertised(ServiceConfig(**settings), 5) == expected


def python(code, **variables):
    """Runs with none of the settings for gRPC and proxies that this process has."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GRPC_") and "proxy" not in name.lower()
    }
    done = subprocess.run(
        [sys.executable, "-c", code], env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_proxy_variables_are_ignored(address, run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = f"127.0.0.1:{listener.getsockname()[1]}"
        python(
            f"from footfall.services.rpc.client import Client; Client('{address}').stop()",
            **dict.fromkeys(["grpc_proxy", "https_proxy", "http_proxy"], f"http://{proxy}"),
            GRPC_ADDRESS_HTTP_PROXY=proxy,
            GRPC_ADDRESS_HTTP_PROXY_ENABLED_ADDRESSES="127.0.0.0/8",
        )
    assert run.calls == [("stop",)]


def test_forking_beside_a_server_prints_nothing():
    code = """
import subprocess, types
from footfall.core.deployment import ServiceConfig
from footfall.services.rpc.client import Client
from footfall.services.rpc.server import serve_rpc

with serve_rpc(ServiceConfig(), zoo=types.SimpleNamespace(entries=list)) as address:
    for _ in range(3):
        subprocess.run(["true"], preexec_fn=lambda: None, check=True)  # a real fork, as Ray's are
        Client(address).entries()
"""
    assert python(code).stderr == ""


def test_the_client_loads_no_heavy_library():
    loaded = python("import sys, footfall.services.rpc.client; print(*sys.modules)").stdout.split()
    assert "grpc" in loaded
    assert not {"torch", "ray", "mujoco"} & set(loaded)
