import json
import os
import subprocess
import sys

SEND = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('198.51.100.1', 9))"


def test_a_whole_run_contacts_nothing_listens_on_loopback_and_leaves_home_alone(
    lone_host, program, tmp_path, until
):
    home = tmp_path / "home"
    home.mkdir()
    variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    train = lone_host.start(
        *(program("footfall"), "train", "--env", "Pendulum-v1", "--steps", 6000, "--json"),
        cwd=tmp_path,
        env=variables | {"HOME": str(home)},
        stdout=subprocess.PIPE,
    )
    addresses = set()
    until(lambda: addresses.update(lone_host.listening()) or train.poll() is not None, 180)

    assert train.returncode == 0
    assert json.load(train.stdout)["steps"] >= 6000
    assert addresses == {"127.0.0.1"}
    assert list(home.iterdir()) == []
    assert lone_host.processes() == []
    assert lone_host.packets_sent_outside() == 0

    lone_host.run(sys.executable, "-c", SEND)  # the control: it ends in this namespace's dead end
    assert lone_host.packets_sent_outside() > 0
