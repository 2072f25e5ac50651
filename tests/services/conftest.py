"""Real servers, and hosts that are network namespaces with no way out."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest


def lacking(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def program():
    """A program's path. Without it the test is skipped, except in CI."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return lambda name: shutil.which(name, path=path) or lacking(f"{name} is not installed")


def poll(probe, seconds=180):
    """A dear probe is made less often, or it would take a core from what it waits for."""
    deadline = time.monotonic() + seconds
    while True:
        started = time.monotonic()
        if result := probe():
            return result
        assert started < deadline, f"{probe.__qualname__} never came true"
        time.sleep(min(0.1 + 2 * (time.monotonic() - started), 2))


@pytest.fixture(scope="session")
def until():
    """Returns a probe's first true result."""
    return poll


class RedisServer:
    password = "s3cret"

    def __init__(self, binary, directory):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.password_file = directory / "password"
        self.password_file.write_text(self.password + "\n")
        self._command = [binary, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._command += ["--requirepass", self.password, "--dir", directory]

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        poll(self._listens)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def redis_server(program, tmp_path):
    server = RedisServer(program("redis-server"), tmp_path)
    server.start()
    yield server
    server.kill()


class Host:
    """A network namespace. Its default route leads to a dead end, where packets are counted."""

    def __init__(self, stack, logs, name):
        self.name, self.ip = name, None
        self._stack, self._logs = stack, logs
        holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        stack.enter_context(holder).stdout.readline()
        self.pid = holder.pid
        self.configure(
            "link set lo up",
            "link add name wan type veth peer name void",
            "link set wan addrgenmode none up",  # else IPv6 announces itself
            "link set void addrgenmode none up",
            "address add 192.0.2.2/24 dev wan",
            "route add default via 192.0.2.1",
        )
        stack.callback(self._end_processes)

    def configure(self, *commands):
        self.run("ip", "-batch", "-", input="\n".join(commands))

    def run(self, *command, check=True, timeout=120, **options):
        done = subprocess.run(
            self._inside(command), capture_output=True, text=True, timeout=timeout, **options
        )
        assert not (check and done.returncode), done.stderr
        return done

    def start(self, *command, **options):
        """A process whose `said()` gives its stderr so far. A failed test shows that too."""
        log = self._logs / f"{self.name}-{time.monotonic_ns()}.log"
        with log.open("w") as file:
            options = {"stdout": file, "stderr": file, "text": True} | options
            process = subprocess.Popen(self._inside(command), start_new_session=True, **options)
        process.said = log.read_text
        self._stack.callback(lambda: print(f"--- {self.name}\n{process.said()[-3000:]}"))
        self._stack.callback(self._end, process)
        return process

    def packets_sent_outside(self):
        table = Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()
        return next(int(row.split()[10]) for row in table if row.split()[0] == "wan:")

    def listening(self):
        """The addresses that TCP and UDP sockets are bound to."""
        rows = self.run("ss", "--listening", "--tcp", "--udp", "--numeric", "--no-header").stdout
        hosts = {row.split()[4].rpartition(":")[0] for row in rows.splitlines()}
        return {host.strip("[]").removeprefix("::ffff:") for host in hosts}

    def processes(self):
        """All that runs here, orphans included."""
        found, namespace = [], Path(f"/proc/{self.pid}/ns/net").readlink()
        for process in psutil.process_iter():
            with suppress(OSError):
                if Path(f"/proc/{process.pid}/ns/net").readlink() == namespace:
                    found.append(process)
        return [process for process in found if process.pid != self.pid]

    def _inside(self, command):
        return ["nsenter", f"--net=/proc/{self.pid}/ns/net", *map(str, command)]

    def _end(self, process):
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=15)
        process.kill()
        process.wait()

    def _end_processes(self):
        with suppress(AssertionError):  # Ray's keeper removes its directory, given the time
            poll(lambda: not self.processes(), 5)
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Network:
    """Hosts on one bridge."""

    def __init__(self, stack, logs):
        self._stack, self._logs = stack, logs
        self.hosts = []
        self.switch = Host(stack, logs, "switch")
        self.switch.configure(
            "link add name lan type bridge", "address add 10.7.0.1/24 dev lan", "link set lan up"
        )

    def add(self, name):
        host = Host(self._stack, self._logs, name)
        self.hosts.append(host)
        number = len(self.hosts) + 1
        host.ip = f"10.7.0.{number}"
        self.switch.configure(
            f"link add name port{number} type veth peer name lan0 netns {host.pid}",
            f"link set port{number} master lan up",
        )
        host.configure(f"address add {host.ip}/24 dev lan0", "link set lan0 up")
        return host


@pytest.fixture
def namespaces(program):
    """Ends the test's hosts, and what runs on them."""
    for name in "ip", "ss", "nsenter":
        program(name)
    if subprocess.run([program("unshare"), "--net", "--mount", "true"]).returncode:
        lacking("this user cannot make namespaces")
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def lone_host(namespaces, tmp_path_factory):
    return Host(namespaces, tmp_path_factory.mktemp("logs"), "host")


@pytest.fixture
def network(namespaces, tmp_path_factory):
    return Network(namespaces, tmp_path_factory.mktemp("logs"))
