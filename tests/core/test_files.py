import os
from pathlib import Path

import pytest

from footfall.core.errors import InputError
from footfall.core.files import OutputFile


def test_a_users_file_is_replaced_only_with_force(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        OutputFile(notes)
    assert notes.read_text() == "mine"
    (link := tmp_path / "link").symlink_to(notes)
    OutputFile(link, force=True).write(b"new")
    assert (link.is_symlink(), notes.read_text()) == (True, "new")


def test_the_check_writes_nothing_and_the_write_makes_its_folders(tmp_path):
    out = OutputFile(tmp_path / "a" / "b" / "out.csv")
    assert not any(tmp_path.iterdir())
    out.write(b"1")
    assert [file.read_bytes() for file in out.path.parent.iterdir()] == [b"1"]


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    out = OutputFile(tmp_path / "out.csv")
    out.path.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        out.write(b"new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_writer_that_fails_leaves_the_old_file(tmp_path):
    (video := tmp_path / "gait.mp4").write_text("old")

    def write_half():
        with OutputFile(video, force=True).staged() as file:
            file.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (".", "is a directory"),
        ("pipe", "no regular file"),
        ("file/out", "Not a directory"),
        ("x" * 300, "too long"),
    ],
)
def test_a_place_that_takes_no_file_is_refused_even_with_force(tmp_path, name, words):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=words):
        OutputFile(Path(tmp_path, name), force=True)
