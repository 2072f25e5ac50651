import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import grpc
import pytest

from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError, RunError
from footfall.services.rpc import client as client_module
from footfall.services.rpc import service_pb2 as pb
from footfall.services.rpc import servicers
from footfall.services.rpc.client import Client
from footfall.services.rpc.server import serve_rpc


def raw_code(address, method, request):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.unary_stream(f"/footfall.v1.{method}")(request, timeout=10)
        return call.code()


def test_each_call_arrives_with_its_arguments_and_returns_its_answer(client, run, status, entry):
    assert client.status() == status
    client.scale(3)
    client.stop()
    assert client.checkpoint("12") == run.file[::-1]
    assert client.entries() == [entry]
    assert client.find() == client.find("fall_rate") == client.find(id="last") == entry
    assert client.model("7") == run.file
    assert run.calls == [
        ("status",),
        ("scale", 3),
        ("stop",),
        ("checkpoint", "12"),
        ("entries",),
        ("find", None, None),
        ("find", "fall_rate", None),
        ("find", None, "last"),
        ("model", "7"),
    ]


def test_one_server_relays_the_zoo_of_another(client, run, entry):
    with serve_rpc(ServiceConfig(), zoo=client) as learner, Client(learner) as user:
        assert user.model(user.find().id) == run.file
        assert next(user.watch()) == entry
        run.zoo = []
        with pytest.raises(InputError, match=r"^the zoo is empty$"):
            user.find()
        with pytest.raises(InputError, match="does not serve this call"):
            user.status()


@pytest.mark.parametrize(
    ("kind", "code"), [(InputError, "INVALID_ARGUMENT"), (RunError, "UNAVAILABLE")]
)
def test_errors_cross_as_status_codes_and_come_out_the_same(client, address, run, kind, code):
    run.error = kind("no model 9 in /données: 100% sure")
    for call in client.status, lambda: client.model("9"):
        with pytest.raises(kind) as raised:
            call()
        assert str(raised.value) == str(run.error)
    assert raw_code(address, "RunService/Stop", b"").name == code


def test_a_long_error_is_cut_to_one_line(client, run):
    run.error = InputError("first\nsecond " + "🦶" * 20_000)
    with pytest.raises(InputError, match=r"^first second 🦶+$"):
        client.status()


def test_a_bug_in_the_service_is_logged_and_reported(client, run, caplog):
    run.error = KeyError("oops")
    with pytest.raises(RunError, match=r"the service failed: KeyError\('oops'\)"):
        client.status()
    assert "Traceback" in caplog.text


@pytest.mark.parametrize("id", ["", "../7", "/7", "7/", "7\n", "7\0", "-1", "٧", "LAST", "7" * 300])
def test_an_id_of_another_form_never_reaches_the_zoo(client, run, id):
    for call in client.model, client.checkpoint, lambda id: client.find(id=id):
        with pytest.raises(InputError, match="is no model id"):
            call(id)
    assert run.calls == []


def test_an_unknown_record_names_the_nearest(client):
    with pytest.raises(InputError, match="did you mean env_reward"):
        client.find("env-reward")


def test_a_count_that_no_message_holds_is_an_input_error(client):
    with pytest.raises(InputError, match="out of range"):
        client.scale(10**30)


@pytest.mark.parametrize("method", ["ZooService/FindEntry", "ZooService/DownloadModel"])
def test_a_malformed_or_huge_request_is_refused_and_the_service_lives_on(
    client, address, run, entry, method
):
    huge = pb.DownloadModelRequest(id="1" * 2**20).SerializeToString()
    assert raw_code(address, method, b"\xff\xff\xff").name == "INVALID_ARGUMENT"
    assert raw_code(address, method, huge).name == "RESOURCE_EXHAUSTED"
    assert run.calls == []
    assert client.find() == entry


@pytest.mark.parametrize("damage", ["change a piece", "drop a piece", "drop the checksum"])
def test_a_damaged_download_is_refused(client, run, monkeypatch, damage):
    pieces = list(servicers.split(run.file))
    if damage == "change a piece":
        pieces[1].data = pieces[1].data[::-1]
    else:
        del pieces[1 if damage == "drop a piece" else -1]
    monkeypatch.setattr(servicers, "split", lambda file: pieces)
    with pytest.raises(RunError, match="SHA-256"):
        client.model("7")


def test_a_download_larger_than_a_model_is_cut_off(client, monkeypatch):
    monkeypatch.setattr("footfall.services.rpc.messages.MAX_MODEL_BYTES", 10**6)
    with pytest.raises(RunError, match="larger than a model can be"):
        client.model("7")


def test_the_first_call_after_a_server_returns_succeeds(run, status):
    with serve_rpc(ServiceConfig(), run) as address:
        client = Client(address)
        client.status()
    with pytest.raises(RunError, match=rf"^cannot reach {address}: .*refused\W*\d*\W*$"):
        client.status()
    with serve_rpc(ServiceConfig(port=int(address.split(":")[1])), run):
        assert client.status() == status


def test_a_call_that_gets_no_answer_ends(monkeypatch):
    monkeypatch.setattr(client_module, "CALL_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(RunError, match="did not answer in time"):
            client.status()


def test_a_call_in_progress_is_answered_although_the_server_is_ending(run):
    asked, ending = threading.Event(), threading.Event()
    run.stop = lambda: (asked.set(), ending.wait())
    with ThreadPoolExecutor() as threads:
        with serve_rpc(ServiceConfig(), run) as address:
            call = threads.submit(Client(address).stop)
            assert asked.wait(30)
            threading.Timer(0.2, ending.set).start()
        call.result()


@pytest.mark.parametrize("address", ["host", "host:", ":1", "h:0", "h:65536", "a/b:1", "::1:1"])
def test_an_address_of_another_form_is_refused(address):
    with pytest.raises(InputError, match="is no HOST:PORT"):
        Client(address)


class TestWatch:
    @pytest.fixture(autouse=True)
    def brisk(self, monkeypatch):
        monkeypatch.setattr(servicers, "WATCH_SECONDS", 0.02)

    def test_gives_each_new_holder_once_up_to_the_servers_end(self, run, entry):
        former, second = replace(entry, id="3", records=()), replace(entry, id="8")
        third = replace(entry, id="9", records=("env_reward",))
        run.zoo = [former, entry]
        with serve_rpc(ServiceConfig(), zoo=run) as address:
            watch = Client(address).watch(30)
            assert next(watch) == entry
            run.zoo = [former, replace(entry, records=()), second]
            assert next(watch) == second
            run.zoo = [replace(second, records=("shaping_reward",)), third]
        assert list(watch) == [third]

    def test_outlasts_an_unavailable_zoo(self, client, run, entry, until):
        watch = client.watch(30)
        next(watch)
        run.error, run.calls = RunError("the evaluator is away"), []
        until(lambda: len(run.calls) > 1)
        run.zoo, run.error = [replace(entry, id="8")], None
        assert next(watch).id == "8"

    def test_ends_at_its_deadline(self, client, run):
        run.zoo = []
        assert list(client.watch(0.1)) == []

    def test_ends_when_the_client_closes(self, client):
        watch = client.watch(30)
        next(watch)
        client.close()
        with pytest.raises(RunError, match="CANCELLED"):
            next(watch)

    def test_leaves_room_for_other_calls_and_frees_its_place(self, client, run, entry, until):
        def admitted():
            try:
                return next(client.watch(30))
            except RunError:
                return None

        watches = [client.watch(60) for _ in range(servicers.MAX_WATCHERS)]
        assert all(next(watch) == entry for watch in watches)
        with pytest.raises(RunError, match="limit of 32 watchers"):
            next(client.watch(30))
        assert client.model("7") == run.file
        watches.pop().close()
        until(admitted)
