"""One suite for both hubs, on real Ray and real Redis."""

import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
import ray
import redis

from footfall.core.deployment import RayConfig, RedisConfig
from footfall.core.errors import InputError
from footfall.core.hub import NOTICE_SECONDS
from footfall.services.hubs.ray_hub import RayHub
from footfall.services.hubs.redis_hub import RedisHub
from footfall.services.ray_start import ray_session

ROOM = 4_000_000


@pytest.fixture(scope="module")
def private_ray():
    with ray_session(RayConfig()):
        yield


@pytest.fixture
def config(redis_server):
    return RedisConfig(redis_server.address, str(redis_server.password_file))


@pytest.fixture
def client(redis_server):
    with redis.Redis("127.0.0.1", redis_server.port, password=redis_server.password) as client:
        yield client


@pytest.fixture
def on_ray(private_ray):
    hub = RayHub(ROOM)
    pid = ray.get(hub._actor.__ray_call__.remote(lambda _: psutil.Process().pid))
    yield SimpleNamespace(hub=hub, process=psutil.Process(pid), restart=lambda: None)
    ray.kill(hub._actor)


@pytest.fixture
def on_redis(redis_server, config):
    def restart():
        redis_server.kill()
        redis_server.start()

    process = psutil.Process(redis_server.process.pid)
    return SimpleNamespace(hub=RedisHub(config, ROOM), process=process, restart=restart)


@pytest.fixture(params=["on_ray", "on_redis"])
def hosted(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def hub(hosted):
    return hosted.hub


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def take_all(hub):
    return [chunk for chunks in iter(lambda: hub.take(0), []) for chunk in chunks]


def test_chunks_come_out_once_whole_and_oldest_first(hub):
    chunks = [b"first", b"", bytes(range(256)) * 8000, b"last"]
    for chunk in chunks:
        hub.push(chunk)
    assert take_all(hub) == chunks
    assert hub.take(0.05) == []


def test_a_waiting_take_lets_others_through_and_wakes_for_a_chunk(hub):
    with ThreadPoolExecutor() as threads:
        taken = threads.submit(hub.take, 30)
        time.sleep(0.2)
        hub.post("topic", b"notice")
        assert hub.read("topic") == b"notice"
        assert not taken.done()
        hub.push(b"late")
        assert taken.result() == [b"late"]


def test_each_sender_keeps_its_order_across_processes_and_threads(hub, private_ray):
    def send(sender, hub):
        for number in range(100):
            hub.push(bytes([sender, number]))

    remote = ray.remote(num_cpus=0)(send).remote(0, hub)
    with ThreadPoolExecutor() as threads:
        senders = [threads.submit(send, 1, hub), threads.submit(send, 2, hub)]
        senders.append(threads.submit(ray.get, remote))
        chunks = []
        while not all(sender.done() for sender in senders):
            chunks += hub.take(0.05)
    chunks += take_all(hub)
    for sender in range(3):
        assert [number for who, number in chunks if who == sender] == list(range(100))


def test_a_notice_is_replaced_and_can_be_read_again(hub):
    weights = b"w" * 20_000_000
    assert hub.read("a") is None
    hub.post("a", b"old")
    hub.post("b", b"other")
    hub.post("a", weights)
    assert [hub.read("a") == weights, hub.read("a") == weights] == [True, True]
    assert hub.read("b") == b"other"


def test_notices_lapse(on_ray, on_redis, until):
    hubs = on_ray.hub, on_redis.hub
    posted = time.monotonic()
    for hub in hubs:
        hub.post("topic", b"notice")
    until(lambda: any(hub.read("topic") is None for hub in hubs))
    assert time.monotonic() - posted > NOTICE_SECONDS - 0.1
    until(lambda: all(hub.read("topic") is None for hub in hubs))


def test_without_a_taker_only_the_newest_chunks_are_kept(hub):
    chunks = [bytes([number]) * (ROOM // 8) for number in range(30)]
    for chunk in chunks:
        hub.push(chunk)
    assert [chunk[0] for chunk in take_all(hub)] == list(range(22, 30))


def test_a_killed_hub_raises_nothing_and_comes_back(hosted, until):
    hub = hosted.hub
    hub.push(b"before")
    assert hub.take(1) == [b"before"]
    hub.post("topic", b"before")
    hosted.process.kill()
    assert hub.read("topic") is None
    assert hub.take(0) == []
    hub.push(b"during")
    hosted.restart()
    until(lambda: hub.post("topic", b"after") or hub.read("topic") == b"after")
    hub.push(b"after")
    assert take_all(hub)[-1] == b"after"


def test_a_frozen_hub_does_not_hold_its_callers(hosted):
    hub = hosted.hub
    hub.post("topic", b"notice")
    calls = [(hub.push, b"x"), (hub.take, 0.1), (hub.post, "other", b"x"), (hub.read, "topic")]
    with ThreadPoolExecutor() as threads, frozen(hosted.process):
        answers = [threads.submit(*call) for call in calls]
        assert [answer.result(30) for answer in answers] == [None, [], None, None]


def test_runs_on_one_redis_keep_apart(config):
    one, other = RedisHub(config), RedisHub(replace(config, name="other"))
    one.push(b"chunk")
    one.post("topic", b"notice")
    assert (other.take(0), other.read("topic")) == ([], None)
    assert (one.take(0), one.read("topic")) == ([b"chunk"], b"notice")


def test_redis_memory_is_bounded_whatever_the_chunks_sizes(config, client):
    hub = RedisHub(config, ROOM)
    for size in [50, 100_000, 3000, 900_000] * 50:
        hub.push(bytes(size))
    assert ROOM < sum(client.memory_usage(key, samples=0) for key in client.scan_iter()) < 2 * ROOM
    assert all(client.ttl(key) > 0 for key in client.scan_iter())


def test_a_foreign_entry_in_the_stream_does_not_block_it(config, client):
    hub = RedisHub(config)
    client.xadd("footfall:{default}:chunks", {"junk": "junk"})
    assert hub.take(0) == [b"junk"]
    hub.push(b"chunk")
    assert hub.take(0) == [b"chunk"]


def test_a_pickled_redis_hub_needs_no_password_file(config, redis_server):
    pickled = pickle.dumps(RedisHub(config))
    redis_server.password_file.unlink()
    hub = pickle.loads(pickled)
    hub.push(b"chunk")
    assert hub.take(0) == [b"chunk"]


def test_losing_and_finding_redis_are_each_said_once(config, redis_server, caplog):
    hub = RedisHub(config)
    for change in redis_server.kill, redis_server.start:
        change()
        hub.push(b"chunk")
        hub.read("topic")
    lost, found = caplog.messages
    assert lost.startswith(f"lost Redis at {config.address}")
    assert found == f"found Redis at {config.address} again"


def test_waiting_for_redis_says_so_and_ends_with_the_server_or_a_stop(
    config, redis_server, caplog, until
):
    redis_server.kill()
    stops = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as threads:
        stopped, served = (threads.submit(RedisHub(config).wait_until_reachable, s) for s in stops)
        try:
            until(lambda: caplog.text.count(f"waiting for Redis at {config.address}") == 2)
            stops[0].set()
            stopped.result(30)
            assert not served.done()
            redis_server.start()
            served.result(30)
        finally:
            for stop in stops:
                stop.set()


def test_a_wrong_or_missing_password_is_refused(config, redis_server):
    redis_server.password_file.write_text("wrong")
    for wrong in config, replace(config, password_file=None):
        with pytest.raises(InputError, match=r"redis\.password_file"):
            RedisHub(wrong).wait_until_reachable(threading.Event())


@pytest.mark.parametrize("address", ["localhost", "redis://localhost:1", "localhost:99999", ":1"])
def test_a_malformed_redis_address_is_refused(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        RedisHub(RedisConfig(address)).wait_until_reachable(threading.Event())
