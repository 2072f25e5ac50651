import pytest

from footfall.core.errors import InputError
from footfall.services.launch_files import MAX_BYTES, launch_files


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_only_what_a_simulator_may_need_is_sent(tmp_path):
    wanted = {"robot.py", "robot.xml", "meshes/é foot.stl"}
    lay_out(tmp_path, *wanted, ".git/objects/ab", ".env", "runs/a/replay", "__pycache__/robot.pyc")
    lay_out(tmp_path, "env/pyvenv.cfg", "env/lib/torch.so", "conda/conda-meta/history")
    lay_out(tmp_path, "walk/footfall.lock", "walk/replay/0")
    lay_out(tmp_path, "meshes/foot.blend", "meshes/old/foot.stl")
    assert launch_files(tmp_path, ("*.blend", "./meshes/old/")).keys() == wanted


def test_links_are_followed_but_not_in_circles(tmp_path):
    lay_out(tmp_path, "assets/foot.stl", "project/robot.xml")
    for name, target in {"meshes": "../assets", "loop": ".", "broken": "nowhere"}.items():
        (tmp_path / "project" / name).symlink_to(target)
    assert launch_files(tmp_path / "project").keys() == {"robot.xml", "meshes/foot.stl"}


def test_too_much_is_refused_naming_the_cause_and_the_cure(tmp_path):
    lay_out(tmp_path, "robot.xml", "videos/walk.mp4")
    with (tmp_path / "videos/walk.mp4").open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match=r"256 MiB.* in videos.*ray\.exclude"):
        launch_files(tmp_path)
    assert launch_files(tmp_path, ("videos",)).keys() == {"robot.xml"}
