import base64
import hashlib
import json
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest

from footfall.core.deployment import ServiceConfig
from footfall.core.reports import Process, Status
from footfall.core.scores import TaskScores, ZooEntry
from footfall.services.rpc import service_pb2 as pb
from footfall.services.rpc.generate import PACKAGE, generate
from footfall.services.rpc.server import serve_rpc

CHECKOUT = Path(__file__).parents[3]


@pytest.mark.parametrize("record", [Status, ZooEntry, TaskScores, Process])
def test_a_message_has_its_records_fields(record):
    message = getattr(pb, record.__name__).DESCRIPTOR
    assert set(message.fields_by_name) == {field.name for field in fields(record)}


@pytest.mark.parametrize("record", [Status, ZooEntry, TaskScores])
def test_a_field_that_may_be_none_may_be_unset(record):
    message = getattr(pb, record.__name__).DESCRIPTOR
    nullable = [field.name for field in fields(record) if "None" in str(field.type)]
    nullable = [name for name in nullable if not name.endswith("_interval")]  # those are empty
    assert nullable
    assert [name for name in nullable if not message.fields_by_name[name].has_presence] == []


def test_numbers_keep_their_types(client, status):
    assert repr(client.status()) == repr(status)  # 1 == 1.0, but they print differently


def test_the_stubs_match_the_proto(tmp_path):
    generate(CHECKOUT, tmp_path)
    fresh = {path.name: path.read_text() for path in (tmp_path / PACKAGE).iterdir()}
    assert fresh == {path.name: path.read_text() for path in (CHECKOUT / PACKAGE).glob("*_pb2*")}


def test_buf_lint_passes(program):
    subprocess.run([program("buf"), "lint"], cwd=CHECKOUT / "proto", check=True)


def test_grpcurl_fetches_the_best_model_by_reflection(program, run, token_file):
    def grpcurl(*arguments, token="s3cret"):
        command = [program("grpcurl"), "-plaintext", "-H", f"authorization: Bearer {token}"]
        return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=60)

    with serve_rpc(ServiceConfig(token_file=token_file), run, run) as address:
        assert "Unauthenticated" in grpcurl(address, "list", token="wrong").stderr
        assert "footfall.v1.RunService" in grpcurl(address, "list").stdout
        assert "SERVING" in grpcurl(address, "grpc.health.v1.Health/Check").stdout
        best = json.loads(grpcurl(address, "footfall.v1.ZooService/FindEntry").stdout)["entry"]
        request = json.dumps({"id": best["id"]})
        printed = grpcurl("-d", request, address, "footfall.v1.ZooService/DownloadModel").stdout
    pieces = [reply["piece"] for reply in json.loads("[" + printed.replace("}\n{", "},{") + "]")]
    assert base64.b64decode("".join(piece.get("data", "") for piece in pieces)) == run.file
    assert pieces[-1]["sha256"] == hashlib.sha256(run.file).hexdigest()
