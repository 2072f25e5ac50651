"""A network that is cut, a disk that fills and rubbish in Redis, under real processes."""

import json
import shutil
import subprocess
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pytest
import redis
from chaos import LIGHT, settings
from ledger import audit
from supervisor import ENV_MODULE

from footfall.core.deployment import RedisConfig
from footfall.core.errors import InputError
from footfall.services.hubs.redis_hub import RedisHub
from footfall.services.progress_files import read_status


@pytest.fixture
def configure(tmp_path):
    def write(changes):
        brief = LIGHT | {"learner.warmup_steps": 200, "evaluation.duel_episodes": 0}
        shutil.copy(ENV_MODULE, tmp_path)
        (tmp_path / "config.json").write_text(json.dumps(settings(tmp_path) | brief | changes))

    return write


def test_a_cut_network_loses_nothing_once_it_heals(network, program, configure, tmp_path, until):
    near, far = network.add("near"), network.add("far")
    (tmp_path / "secret").write_text("secret")
    configure(
        {
            "redis": {"address": f"{near.ip}:6379", "password_file": "secret"},
            "service.token_file": "secret",
            "workers": {},
        }
    )
    near.start(program("redis-server"), "--bind", near.ip, "--save", "", "--requirepass", "secret")
    learner, actors, evaluator = (
        host.start(
            *(program("footfall"), "serve", role, "config.json"),
            *(f"--set=run_dir={role}", f"--set=service.host={host.ip}"),
            cwd=tmp_path,
        )
        for host, role in ((near, "learner"), (far, "actors"), (far, "evaluator"))
    )

    def status(condition):
        def met():
            with suppress(InputError):
                return condition(now := read_status(tmp_path / "learner")) and now

        return until(met)

    before = status(lambda now: now.latest and len(now.actors) == 2)
    network.switch.configure("link set port3 nomaster")  # packets vanish, and no side is told
    cut = status(lambda now: not now.actors and not now.evaluator)
    assert "lost Redis" in actors.said()
    network.switch.configure("link set port3 master lan")
    healed = status(lambda now: now.latest and now.latest.steps > cut.steps and now.actors)
    assert healed.actors == before.actors

    learner.terminate()
    assert (learner.wait(120), actors.poll(), evaluator.poll()) == (0, None, None)
    found = audit(tmp_path / "training", tmp_path / "learner")
    assert (found.stored, found.surplus, found.lost) == (found.taken, 0, {})


def test_a_full_disk_stops_the_run_with_a_message_and_it_resumes_whole(
    lone_host, program, configure, tmp_path, until
):
    configure({"actors.count": 1, "evaluation.episodes": 1})
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=16m none disk && echo && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    holder = lone_host.start("unshare", "--mount", "sh", "-c", mount, cwd=tmp_path, **pipes)
    holder.stdout.readline()
    disk = Path(f"/proc/{holder.pid}/root{tmp_path}/disk")
    train = (
        *("nsenter", f"--mount=/proc/{holder.pid}/ns/mnt", "env", "-C"),
        *(tmp_path, program("footfall"), "train", "config.json", "--run-dir=disk/run", "--json"),
    )

    first = lone_host.start(*train)
    until(lambda: (disk / "run/zoo/index.json").exists())
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(2**24))
    assert first.wait(120) == 1
    assert "No space left on device" in first.said().splitlines()[-1]
    assert "Traceback" not in first.said()

    (disk / "ballast").unlink()
    stored = audit(tmp_path / "training", disk / "run").stored
    result = json.loads(lone_host.run(*train, f"--steps={stored + 100}").stdout)
    found = audit(tmp_path / "training", disk / "run")
    assert (found.stored, found.surplus, found.holes) == (result["steps"], 0, 0)
    assert len(found.lost) <= 1


def test_rubbish_in_redis_is_refused_and_the_chunks_around_it_are_kept(
    redis_server, reopen, stream, caplog
):
    hub = RedisHub(RedisConfig(redis_server.address, str(redis_server.password_file)))
    training = reopen()
    first, second = islice(stream(training, width=1), 2)
    hub.push(first)
    for rubbish in b"", b"\xff" * 10_000, second[:-1]:
        hub.push(rubbish)
    with redis.Redis(port=redis_server.port, host="127.0.0.1", password="s3cret") as other:
        other.xadd("footfall:{default}:chunks", {"some": "other program"})
    training.take_in(hub.take(0))
    hub.push(second)
    training.take_in(hub.take(0))
    assert (training.steps, training.intake.malformed) == (14, 4)
    assert "refused a chunk" in caplog.text
