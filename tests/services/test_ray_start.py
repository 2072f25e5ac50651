"""Each Ray here starts in a network namespace of its own, from a program such as a user writes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import dedent, indent
from types import SimpleNamespace

import pytest

from footfall.core import machine
from footfall.services import ray_node, ray_start

MIB = 2**20
PRELUDE = """
import json, os, signal, sys
from footfall.core.deployment import RayConfig
from footfall.services.ray_start import ray_session

def say(value):
    print(json.dumps(value), flush=True)

def on_worker(function):
    import ray
    return ray.get(ray.remote(num_cpus=0)(function).remote())

def directory():
    import ray
    return ray._private.worker._global_node.temp_dir
"""


@pytest.fixture
def launch(lone_host, tmp_path):
    """Starts a script. `hear()` gives the next value that it says, and `go()` answers `input()`."""
    (tmp_path / "home").mkdir()

    def launch(script, *prefix, **variables):
        process = lone_host.start(
            *prefix,
            sys.executable,
            "-c",
            PRELUDE + dedent(script),
            cwd=tmp_path,
            env=os.environ | {"HOME": str(tmp_path / "home")} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        process.hear = lambda: json.loads(process.stdout.readline())
        process.go = lambda: print(file=process.stdin, flush=True)
        return process

    return launch


def in_session(body):
    return "with ray_session(RayConfig()) as cpus:\n" + indent(dedent(body), "    ")


def test_importing_the_module_does_not_import_ray():
    script = "import sys, footfall.services.ray_start; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_private_ray_stays_on_the_machine_and_leaves_nothing(launch, lone_host, tmp_path):
    long_tmp = tmp_path / ("long" * 25)
    long_tmp.mkdir()
    session = in_session("""
        on_worker(lambda: print("noise", flush=True))
        say([cpus, *on_worker(lambda: (os.getcwd(), os.getenv("OMP_NUM_THREADS")))])
        say([dict(os.environ) == before, directory()])
        input()
    """)
    user = launch(
        "import ray\nbefore = dict(os.environ)\nfor _ in range(2):\n" + indent(session, "    "),
        TMPDIR=str(long_tmp),
        RAY_ADDRESS="127.0.0.1:1",
        OMP_NUM_THREADS="8",
    )
    directories = []
    for _ in range(2):
        assert user.hear() == [0, str(tmp_path), "1"]
        unchanged, directory = user.hear()
        assert unchanged
        assert lone_host.listening() == {"127.0.0.1"}
        directories.append(Path(directory))
        user.go()
    assert user.stdout.read() == ""
    assert user.wait() == 0
    assert user.said() == ""
    assert lone_host.processes() == []
    assert not any(directory.exists() for directory in directories)
    assert [*long_tmp.iterdir(), *(tmp_path / "home").iterdir()] == []
    assert lone_host.packets_sent_outside() == 0


def test_signals_to_the_process_group_reach_the_callers_handlers_only(launch):
    user = launch(
        "caught = []\n"
        "for number in 2, 15: signal.signal(number, lambda number, _: caught.append(number))\n"
        + in_session("""
            say(on_worker(lambda: 7))
            input()
            say([on_worker(lambda: 7), sorted(caught)])
        """)
        + "os.kill(os.getpid(), 15)\nsay(len(caught))"
    )
    user.hear()
    os.killpg(user.pid, signal.SIGINT)
    os.killpg(user.pid, signal.SIGTERM)
    user.go()
    assert user.hear() == [7, [2, 15]]
    assert user.hear() == 3


def test_killing_the_launcher_leaves_no_orphan_not_even_a_hung_worker(launch, lone_host, until):
    user = launch(
        in_session("""
            import ctypes, ray
            @ray.remote(num_cpus=0)
            def hang():
                open("hung", "w").close()
                ctypes.PyDLL(None).sleep(1000)  # holds the GIL
            call = hang.remote()
            while not os.path.exists("hung"):
                ray.wait([call], timeout=0.1)
            say(directory())
            input()
        """)
    )
    directory = Path(user.hear())
    user.kill()
    user.wait()
    until(lambda: not lone_host.processes())
    assert not directory.exists()


def test_a_ray_that_is_already_running_is_used_and_left_running(launch):
    user = launch(
        in_session("""
            outer = directory()
            with ray_session(RayConfig()):
                inner = directory()
            say([inner == outer, on_worker(lambda: 7)])
        """)
    )
    assert user.hear() == [True, 7]


def test_it_starts_under_uv_run(launch, tmp_path):
    """Ray looks for `uv run` among its ancestors, and would have it reinstall for each worker."""
    (tmp_path / "run").write_text('"$@"\nexit')
    as_uv = "bash", "-c", 'exec -a uv bash run "$@"', "-"
    assert launch(in_session("say(on_worker(lambda: 7))"), *as_uv).hear() == 7


def test_a_chatty_workers_output_is_capped(launch):
    user = launch(
        in_session("""
            on_worker(lambda: [os.write(fd, b"x" * 999 + b"\\n") for fd in (1, 2) * 40_000] and 0)
            say(directory())
            input()
        """)
    )
    logs = Path(user.hear(), "session_latest", "logs")
    assert 10 * MIB < sum(file.stat().st_size for file in logs.glob("worker-*")) < 21 * MIB


def test_only_the_newest_logs_of_dead_workers_are_kept(tmp_path):
    dead = 2**22 + 1  # above Linux's highest pid
    names = [
        f"worker-ab-01000000-{os.getpid()}.out",
        "raylet.out",
        f"worker-cd-01000000-{dead}.out.1",
        f"python-core-worker-cd_{dead}.log",
        f"worker-ef-01000000-{dead}.err",
    ]
    for age, name in enumerate(names):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (age, age))
    ray_node.prune_logs(tmp_path, room=150)
    assert {file.name for file in tmp_path.iterdir()} == {names[0], names[1], names[4]}


@pytest.mark.parametrize(
    ("memory", "shm_free", "size", "in_shm"),
    [(64_000, 8000, 256, True), (64_000, 64, 256, False), (1024, 100, 80, True)],
)
def test_the_object_store_follows_the_limits(monkeypatch, tmp_path, memory, shm_free, size, in_shm):
    monkeypatch.setattr(machine, "memory_bytes", lambda: memory * MIB)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=shm_free * MIB))
    assert ray_start.object_store(Path("/node"), shm=tmp_path) == {
        "object_store_memory": size * MIB,
        "plasma_directory": str(tmp_path) if in_shm else "/node",
    }
