"""The process that keeps one Ray node: `python ray_node.py OPTIONS_JSON`, run by `ray_start`.

It prints the cluster's address once the node is up, or `REFUSED`. At SIGTERM or `END`, or when its
parent or the node dies, it ends every process of the node and removes the node's directory. It
imports nothing of footfall, to start sooner and stay small.
"""

import json
import os
import re
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

REFUSED = "refused"  # the head does not take the token
END = signal.SIGUSR2  # from its parent: in a Slurm job, SIGTERM is blocked
POLL_SECONDS = 0.1
CHECK_SECONDS = 1.0
PRESTARTED_WORKERS = 2  # the hub and the first actor
DEAD_WORKERS_LOG_BYTES = 50 * 2**20

_WORKER_LOG = re.compile(r"(?:python-core-)?worker-.*[-_](\d+)\.[\w.]+")


def raylet_flags(private: bool) -> list[str]:
    """Flags that override Ray's own: of a repeated flag, the last counts."""
    # A raylet insists on its two agents. `cat` waits on the raylet's pipe, and ends with it.
    stand_in = """sh -c 'trap "" TERM USR1; exec cat'"""  # a shell may unblock them
    flags = {
        "dashboard_agent_command": stand_in,
        "dashboard_agent_listen_port": -1,
        "metrics-agent-port": -1,
        "metrics_export_port": -1,
        # On a cluster, workers start in the shipped directory, so none can start beforehand.
        "num_prestart_python_workers": PRESTARTED_WORKERS if private else 0,
    }
    if private:
        flags |= {"runtime_env_agent_command": stand_in, "runtime_env_agent_port": -1}
    return [f"--{name}={value}" for name, value in flags.items()]


def start(parameters: dict[str, Any], private: bool) -> Any:
    """Start a raylet and, on a head, a GCS."""
    from ray._private import services
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class BareNode(Node):
        def start_api_server(self, **_: Any) -> None:
            """This process would query cloud metadata addresses, whatever the opt-outs say."""

    start_process = services.start_ray_process

    def start_with_flags(command: list[str], process_type: str, **options: Any) -> Any:
        flags = raylet_flags(private) if process_type == "raylet" else []
        return start_process(command + flags, process_type, **options)

    # With Ray's extras installed, it would import all that its dashboard needs, only to look.
    sys.modules["ray.dashboard.optional_deps"] = None  # type: ignore[assignment]
    services.start_ray_process = start_with_flags  # type: ignore[assignment]
    return BareNode(
        RayParams(no_monitor=True, include_log_monitor=False, **parameters),  # type: ignore[arg-type]
        head="gcs_address" not in parameters,
        shutdown_at_exit=False,
        spawn_reaper=psutil.LINUX,  # there it means that children die with this process
    )


def prune_logs(logs: Path, room: int = DEAD_WORKERS_LOG_BYTES) -> None:
    """Ray rotates each worker's files, but keeps those of every worker that ever ran."""
    dead = [
        (path.stat(), path)
        for path in logs.iterdir()
        if (match := _WORKER_LOG.fullmatch(path.name)) and not psutil.pid_exists(int(match[1]))
    ]
    for status, path in sorted(dead, key=lambda entry: -entry[0].st_mtime):
        room -= status.st_size
        if room < 0:
            path.unlink()


def end_descendants() -> None:
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)


def keep(options: dict[str, Any], answer: int) -> None:
    from ray.exceptions import AuthenticationError, RpcError

    try:
        node = start(options["parameters"], options["private"])
    except AuthenticationError:
        os.write(answer, f"{REFUSED}\n".encode())
        return
    os.write(answer, f"{node.gcs_address}\n".encode())
    while node.remaining_processes_alive():
        try:
            node.get_gcs_client().internal_kv_exists(b"session_name", timeout=CHECK_SECONDS)
        except AuthenticationError:
            return  # a head that has restarted is another cluster; the raylet takes 60 s to see it
        except RpcError:
            pass  # it may come back
        with suppress(OSError):
            prune_logs(Path(node.get_logs_dir_path()))
        time.sleep(CHECK_SECONDS)


def main(options: dict[str, Any]) -> None:
    """The node is kept by a thread, because its start can block where no signal is handled."""
    asked: list[int] = []
    for number in signal.SIGTERM, END:
        signal.signal(number, lambda number, _: asked.append(number))
    answer = os.dup(1)
    os.dup2(2, 1)
    ended = threading.Event()

    def run() -> None:
        try:
            keep(options, answer)
        except Exception:
            sys.excepthook(*sys.exc_info())
        ended.set()
        # Ray's processes die with the thread that started them, and would orphan their children.
        threading.Event().wait()

    threading.Thread(target=run, daemon=True).start()
    while not (asked or os.getppid() != options["parent"] or ended.wait(POLL_SECONDS)):
        pass
    end_descendants()
    shutil.rmtree(options["parameters"]["temp_dir"], ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
