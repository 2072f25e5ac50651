"""The process that keeps one Ray node: `python ray_node.py OPTIONS_JSON`, run by `ray_start`.

It prints the node's address once that is up. When it gets SIGTERM, or its parent or the node dies,
it ends every process of the node and removes the node's directory. It imports nothing of footfall,
to start sooner and stay small.
"""

import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

POLL_SECONDS = 0.2
NO_PORT = -1


def start(parameters: dict[str, Any], agents: list[str]) -> Any:
    """Start a GCS (on a head) and a raylet, with only those of the raylet's agents named."""
    from ray._private import services
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class BareNode(Node):
        def start_api_server(self, **_: Any) -> None:
            """This process would query cloud metadata addresses, whatever the opt-outs say."""

    ports = {
        "dashboard_agent": ["metrics-agent-port", "metrics_export_port"],
        "runtime_env_agent": ["runtime_env_agent_port"],
    }
    flags = [f"--dashboard_agent_listen_port={NO_PORT}"]
    for agent in ports.keys() - agents:
        # A raylet insists on both agents. `cat` waits on the raylet's pipe, and ends with it.
        flags.append(f"--{agent}_command=sh -c 'exec cat'")
        flags += [f"--{port}={NO_PORT}" for port in ports[agent]]
    start_process = services.start_ray_process

    def start_with_flags(command: list[str], process_type: str, **options: Any) -> Any:
        extra = flags if process_type == "raylet" else []  # of a repeated flag, the last counts
        return start_process(command + extra, process_type, **options)

    services.start_ray_process = start_with_flags  # type: ignore[assignment]
    return BareNode(
        RayParams(no_monitor=True, include_log_monitor=False, **parameters),  # type: ignore[arg-type]
        head=parameters.get("gcs_address") is None,
        shutdown_at_exit=False,
        spawn_reaper=psutil.LINUX,  # there it means that children die with this process
    )


def end_descendants() -> None:
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)


def main(options: dict[str, Any]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        node = start(options["parameters"], options["agents"])
        print(node.gcs_address, node.node_ip_address, file=answer, flush=True)
        while os.getppid() == options["parent"] and node.remaining_processes_alive():
            time.sleep(POLL_SECONDS)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        end_descendants()
        shutil.rmtree(options["parameters"]["temp_dir"], ignore_errors=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
