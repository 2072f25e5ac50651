import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

from footfall.core.errors import InputError
from footfall.evaluator.zoo import Zoo
from footfall.services.progress_files import read_status

SEND = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('198.51.100.1', 9))"


def test_a_whole_run_contacts_nothing_listens_on_loopback_and_leaves_home_alone(
    lone_host, program, tmp_path, until
):
    home = tmp_path / "home"
    home.mkdir()
    variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    train = lone_host.start(
        *(program("footfall"), "train", "--env", "Pendulum-v1", "--run-dir", "run", "--json"),
        *("--set=learner.warmup_steps=500", "--set=learner.checkpoint_seconds=1"),
        cwd=tmp_path,
        env=variables | {"HOME": str(home)},
        stdout=subprocess.PIPE,
    )
    addresses = set()

    def has_a_score():
        assert train.poll() is None
        addresses.update(lone_host.listening())
        with suppress(InputError):
            return read_status(tmp_path / "run").latest

    until(has_a_score)
    os.killpg(train.pid, signal.SIGTERM)
    until(lambda: addresses.update(lone_host.listening()) or train.poll() is not None)

    assert train.returncode == 0
    result, last = json.load(train.stdout), Zoo(tmp_path / "run").find(id="last")
    assert result["stopped_by"] == "stop"
    assert (last.steps, last.updates) == (result["steps"], result["updates"])
    assert addresses == {"127.0.0.1"}
    assert list(home.iterdir()) == []
    assert lone_host.processes() == []
    assert lone_host.packets_sent_outside() == 0

    lone_host.run(sys.executable, "-c", SEND)  # the control: it ends in this namespace's dead end
    assert lone_host.packets_sent_outside() > 0
