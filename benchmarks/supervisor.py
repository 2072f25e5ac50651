"""Runs a deployment's commands on loopback, and restarts those that end, as compose does."""

import json
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from servers import free_port, redis_command

from footfall.core.errors import InputError
from footfall.core.reports import Status
from footfall.services.progress_files import read_status

LAYOUTS = ("embedded", "redis", "cluster")  # the last: Redis, and a Ray head and node too
FOOTFALL = str(Path(sys.executable).with_name("footfall"))
ENV_MODULE = Path(__file__).parents[1] / "tests/envs/faulty_envs.py"
PATIENCE_SECONDS = 180


class Supervisor:
    def __init__(self, folder: Path, layout: str, config: dict[str, Any]) -> None:
        self.folder, self.run_dir = folder, folder / "run"
        self.zoo_dir = self.run_dir if layout == "embedded" else folder / "evaluator"
        self.processes: dict[str, psutil.Popen] = {}
        self.may_end: set[str] = set()
        self.watch: Callable[[], None] = lambda: None  # called all through every wait
        shutil.copy(ENV_MODULE, folder)
        self.commands = self._commands(layout, config)
        for name in self.commands:
            self._start(name)

    def status(self) -> Status | None:
        with suppress(InputError):
            return status if (status := read_status(self.run_dir)).running else None
        return None

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def family(self, *names: str) -> list[psutil.Process]:
        """The living processes of these commands, or of all."""
        found: list[psutil.Process] = []
        for name in names or self.processes:
            with suppress(psutil.NoSuchProcess):
                found += [self.processes[name], *self.processes[name].children(recursive=True)]
        return list(filter(is_alive, found))

    def until[T](self, what: str, probe: Callable[[], T | None], pause: float = 0.1) -> T:
        """The probe's first true result. Meanwhile, what has ended is started again."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := probe()):
            self.watch()
            if time.monotonic() > deadline:
                raise RuntimeError(f"waited in vain for {what}\n{self._tails()}")
            for name, process in self.processes.items():
                if process.poll() is not None:
                    if name not in self.may_end:
                        raise RuntimeError(f"{name} ended by itself\n{self._tails()}")
                    self.may_end.remove(name)
                    self._start(name)
            time.sleep(pause)
        return result

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until("time to pass", lambda: time.monotonic() > end)

    def finish(self) -> None:
        """Stop the run as a user would. A signal would leave its last evaluation only seconds."""
        learner = self.processes["learner"]
        subprocess.run([FOOTFALL, "stop", self.run_dir], check=True, capture_output=True)
        if "redis" in self.commands:  # a served learner stays until it gets one
            self.until("the last score", lambda: not read_status(self.run_dir).running)
            learner.terminate()
        if learner.wait(PATIENCE_SECONDS):
            raise RuntimeError(f"the run did not end well\n{self._tails()}")

    def close(self) -> None:
        for process in self.processes.values():
            if process.poll() is None:
                process.kill()
                process.wait()

    def _commands(self, layout: str, config: dict[str, Any]) -> dict[str, list[str]]:
        if layout == "embedded":
            commands = {"learner": [FOOTFALL, "train", "config.json"]}
        else:
            port = free_port()
            config = config | {"redis.address": f"127.0.0.1:{port}"}
            commands = {"redis": redis_command(port)}
            for role in "learner", "actors", "evaluator":
                commands[role] = [FOOTFALL, "serve", role, "config.json"]
            commands["evaluator"].append(f"--set=run_dir={self.zoo_dir}")
        if layout == "cluster":
            port = free_port()
            (self.folder / "token").write_text(secrets.token_hex())
            config |= {"ray.address": f"127.0.0.1:{port}", "ray.token_file": "token"}
            config |= {"ray.exclude": ["*.log", "*.steps"]}
            node = [FOOTFALL, "node", "--token-file=token"]
            commands["head"] = [*node, f"--port={port}", "--cpus=0"]
            commands["node"] = [*node, f"--join=127.0.0.1:{port}", f"--port={free_port()}"]
        (self.folder / "config.json").write_text(json.dumps(config | {"run_dir": "run"}))
        return commands

    def _start(self, name: str) -> None:
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = psutil.Popen(
                self.commands[name], cwd=self.folder, stdout=log, stderr=subprocess.STDOUT
            )

    def _tails(self) -> str:
        return "\n".join(f"--- {name}\n{self.log(name)[-2000:]}" for name in self.commands)


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
