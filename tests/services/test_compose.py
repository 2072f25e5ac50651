"""docker-compose.yml without a container engine.

Each service runs the file's own command, as a user who is not root, in a network namespace and a
root directory of its own. That holds its volumes, the system's programs and the built wheel.
"""

import base64
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from footfall.services.settings.sources import Sources

REPOSITORY = Path(__file__).parents[2]
DOCKERFILE = (REPOSITORY / "Dockerfile").read_text()
USER = int(re.search(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[1])


def resolve(program, *files):
    options = [option for file in files for option in ("-f", file)]
    command = [program("docker-compose"), *options, "config", "--format", "json"]
    text = subprocess.check_output(command, cwd=REPOSITORY, env={}, text=True)
    return json.loads(text.replace("$$", "$"))["services"]


@pytest.fixture(scope="module")
def services(program):
    return resolve(program, "docker-compose.yml")


@pytest.fixture
def site(tmp_path):
    """The wheel, built from just what the Dockerfile copies, and installed."""
    source = tmp_path / "source"
    source.mkdir()
    admitted = re.findall(r"^!(.+)", (REPOSITORY / ".dockerignore").read_text(), re.MULTILINE)
    for names in re.findall(r"^COPY (.+) \S+$", DOCKERFILE, re.MULTILINE):
        assert set(names.split()) <= set(admitted)
        subprocess.check_call(["cp", "-a", *names.split(), source], cwd=REPOSITORY)
    pip = sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps"
    subprocess.check_call([*pip, "--no-build-isolation", "--target", tmp_path / "site", source])
    return tmp_path / "site"


class Compose:
    def __init__(self, services, network, site, folder):
        self.services, self.site, self.folder = services, site, folder
        self.hosts = {name: network.add(name) for name in services}
        self.running = {}
        self.config = shutil.copytree(REPOSITORY / "deploy", folder / "deploy") / "footfall.yaml"

    def up(self, *names):
        for name in names:
            service = self.services[name]
            command = [*service["entrypoint"], *(service["command"] or ())]
            self.running[name] = self.hosts[name].start(*self._contained(name, command))

    def execute(self, name, *command):
        return self.hosts[name].run(*self._contained(name, command), check=False)

    def is_healthy(self, name):
        assert self.running[name].poll() is None
        _, *command = self.services[name]["healthcheck"]["test"]
        return self.execute(name, *command).returncode == 0

    def published(self, name):
        (port,) = self.services[name]["ports"]
        return f"{self.hosts[name].ip}:{port['target']}"

    def _contained(self, name, command):
        service, root = self.services[name], self.folder / "roots" / name
        system = {"/usr", "/bin", "/lib", "/lib64", "/dev", "/proc", "/sys", "/etc/ld.so.cache"}
        system |= {"/etc/alternatives", sys.prefix, sys.base_prefix}
        mounts = [(Path(path), path, "--rbind") for path in sorted(system) if Path(path).exists()]
        mounts.append((self.site, "/site", "-obind,ro"))
        for volume in service.get("volumes", ()):
            mode = "-obind,ro" if volume.get("read_only") else "-obind"
            mounts.append((self._source(volume), volume["target"], mode))
        if not root.exists():
            self._make_root(root, name, mounts)

        variables = service.get("environment", {}) | {
            "PATH": f"/site/bin:{Path(sys.executable).parent}:/usr/bin:/bin",
            "PYTHONPATH": "/site",
            "HOME": "/home",
        }
        shm = f"-osize={service.get('shm_size', '64m')}"
        steps = [
            *(("mount", mode, source, f"{root}{target}") for source, target, mode in mounts),
            ("mount", "-ttmpfs", shm, "shm", root / "dev/shm"),
            ("hostname", service.get("hostname", "0a1b2c3d4e5f")),
            (
                *("exec", "chroot", f"--userspec={USER}:{USER}", root),
                *("env", "-i", "-C", service.get("working_dir", "/data")),
                *(f"{key}={value}" for key, value in variables.items()),
                *command,
            ),
        ]
        script = "\n".join(shlex.join(map(str, step)) for step in steps)
        return "unshare", "--mount", "--uts", "sh", "-ec", script

    def _source(self, volume):
        if volume["type"] == "volume":
            return owned(self.folder / "volumes" / volume["source"])
        source = Path(volume["source"])
        return self.config.parent if source == REPOSITORY / "deploy" else source

    def _make_root(self, root, name, mounts):
        for folder in "etc", "data", "home", "tmp":
            owned(root / folder)
        for source, target, _ in mounts:
            point = Path(f"{root}{target}")
            point.mkdir(parents=True, exist_ok=True) if source.is_dir() else point.touch()
        names = [f"{host.ip} {host.name}" for host in self.hosts.values()]
        names += ["127.0.0.1 localhost", f"{self.hosts[name].ip} 0a1b2c3d4e5f"]
        (root / "etc/hosts").write_text("\n".join(names) + "\n")
        (root / "etc/passwd").write_text(f"footfall:x:{USER}:{USER}::/home:/bin/sh\n")


def owned(folder):
    folder.mkdir(parents=True, exist_ok=True)
    os.chown(folder, USER, USER)
    return folder


def replace_file(path, old, new):
    """As editors save: under another name, then renamed."""
    assert old in path.read_text()
    path.with_suffix(".new").write_text(path.read_text().replace(old, new))
    path.with_suffix(".new").replace(path)


def test_only_three_ports_are_published_and_only_on_loopback(services):
    published = {
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", ())
    }
    assert published == {
        ("learner", "127.0.0.1", "50051"),
        ("prometheus", "127.0.0.1", "9090"),
        ("grafana", "127.0.0.1", "3000"),
    }


def test_services_are_pinned_watched_and_restarted(services):
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+", service["image"])
        assert name == "secrets" or (service["healthcheck"] and service["restart"])
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or Path(volume["source"]).is_dir()


def test_the_gpu_override_changes_the_learner_alone(program, services):
    on_gpu = resolve(program, "docker-compose.yml", "docker-compose.gpu.yml")
    assert [name for name in services if on_gpu[name] != services[name]] == ["learner"]
    assert all(f"ARG {name}=" in DOCKERFILE for name in on_gpu["learner"]["build"]["args"])


def test_the_config_needs_no_edit():
    assert Sources(str(REPOSITORY / "deploy/footfall.yaml")).config().env.id == "HalfCheetah-v5"


def test_the_service_trains_scales_and_serves(services, network, site, program, tmp_path, until):
    for name in "redis-server", "redis-cli", "prometheus", "promtool", "grpcurl":
        program(name)
    compose = Compose(services, network, site, tmp_path)
    replace_file(compose.config, "HalfCheetah-v5", "Pendulum-v1")
    imported = compose.execute("learner", "python", "-c", "import footfall; print(footfall)")
    assert "/site/footfall/" in imported.stdout

    def make_secrets():
        compose.up("secrets")
        assert compose.running.pop("secrets").wait() == 0
        return compose.execute("learner", "cat", "/secrets/grpc/secret").stdout.strip()

    token = make_secrets()
    assert len(token) == 64
    assert make_secrets() == token

    def says(name, words):
        until(lambda: words in compose.running[name].said())

    # The awkward order: everything before what it needs.
    compose.up("evaluator", "actors", "ray-worker", "prometheus")
    says("actors", "waiting for Redis at redis:6379")
    compose.up("redis")
    for name in "evaluator", "actors", "ray-worker":
        says(name, "waiting for the Ray head at ray-head:6380")
    compose.up("ray-head")
    says("actors", "waiting for the learner")
    compose.up("learner")
    for name in compose.running:
        until(lambda name=name: compose.is_healthy(name))

    user, address = network.switch, compose.published("learner")

    def footfall(*words):
        command = program("footfall"), *words, "--json"
        return json.loads(user.run(*command, env=os.environ | {"FOOTFALL_TOKEN": token}).stdout)

    def grpcurl(method, **request):
        header = f"authorization: Bearer {token}"
        command = program("grpcurl"), "-plaintext", "-H", header, "-d", json.dumps(request)
        replies = user.run(*command, address, f"footfall.v1.{method}").stdout
        return json.loads("[" + replies.replace("}\n{", "},{") + "]")

    def status():
        return footfall("status", address)

    def has_actors(count):
        until(lambda: len(status()["actors"]) == count)

    assert user.run(program("footfall"), "status", address, check=False).returncode == 2  # no token
    has_actors(1)
    replace_file(compose.config, "count: 1", "count: 2")
    has_actors(2)
    on_worker = {process.pid for process in compose.hosts["ray-worker"].processes()}
    assert {actor["pid"] for actor in status()["actors"]} <= on_worker
    footfall("scale", address, 1)
    has_actors(1)
    until(lambda: (best := status()["best"]) and best["env_reward"] > -400)  # random: -1200

    dashboard = REPOSITORY / "services/monitoring/grafana/dashboards/footfall.json"
    panels = json.loads(dashboard.read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    absent = "_task_", "_reset_step", "_reference_", "_target_", "_info_"  # none is Pendulum's
    queries = [query for query in queries if not any(part in query for part in absent)]
    assert len(queries) > 20
    ask = program("promtool"), "query", "instant", f"http://{compose.published('prometheus')}"
    for query in queries:
        query = query.replace("$__rate_interval", "20s")
        until(lambda query=query: "=>" in user.run(*ask, query).stdout)

    footfall("stop", address)
    says("learner", "training has ended")
    best = status()["best"]
    assert best["id"] in {entry["id"] for entry in footfall("zoo", "list", address)}
    footfall("zoo", "fetch", address, "--out", tmp_path / "best.safetensors")
    assert grpcurl("ZooService/FindEntry")[0]["entry"]["id"] == best["id"]
    pieces = [reply["piece"] for reply in grpcurl("ZooService/DownloadModel", id=best["id"])]
    model = b"".join(base64.b64decode(piece.get("data", "")) for piece in pieces)
    assert model == (tmp_path / "best.safetensors").read_bytes()
    assert model in [file.read_bytes() for file in tmp_path.glob("volumes/zoo/**/*.safetensors")]

    needs = {name: service.get("depends_on", ()) for name, service in services.items()}
    for name in reversed([*TopologicalSorter(needs).static_order()]):  # as `down` goes
        if process := compose.running.get(name):
            process.terminate()
            assert process.wait(60) == 0
            assert compose.hosts[name].processes() == []
    assert {host.packets_sent_outside() for host in network.hosts} == {0}
