import io

import block_envs
import numpy as np
import pytest

import footfall
from footfall.core.errors import InputError
from footfall.evaluator.identification.plant import Plant
from footfall.evaluator.identification.recorded import body_of
from footfall.evaluator.identification.recordings import read_recording
from footfall.services.identify_tables import in_words
from footfall.services.settings.sources import Sources
from footfall.sims import factory

ENV = {"id": "Block-v0", "physics": {"parameters": {"mass": {"range": [1, 5]}}}}
ROWS = [[0.0, 0.5, 0.25, 1.0], [0.02, 0.75, -0.5, -1.0], [0.04, 1.5, 2.0, 0.0]]
CLEAN = "time,qpos0,qvel0,action0\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)


@pytest.fixture(scope="module")
def body():
    config = Sources(None, ({"env": ENV},)).config().env
    return body_of(Plant(factory.make(config), config))


def saved_by_numpy():
    np.savetxt(text := io.StringIO(), ROWS, header="t q v u")
    return text.getvalue().encode()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig") + b",,,\r\n\r\n",
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode(),
        ("# 50 Hz, by Zoë\n" + CLEAN.replace(",", ", ").replace("\n", ",\r")).encode("latin-1"),
        b',"Action[1]",note,Vel_1 (m/s),Pos_1 (m)\n0,1,"a, b",.25,.5\n1,-1,,-.5,.75\n2,,end,2,1.5',
        b"time (ms),rail_pos,rail_vel,ctrl_push\n0,.5,.25,1\n20,.75,-.5,-1\n40,1.5,2\n",
        b"time_ms,q0 (cm),v0 [mm/s],u0\n0,50,250,1\n20,75,-500,-1\n40,150,2000,0\n",
        saved_by_numpy(),
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, body, content):
    (path := tmp_path / "log.csv").write_bytes(content)
    track = read_recording(path, body)
    assert track.measured.tolist() == [row[1:3] for row in ROWS]
    assert track.actions.tolist() == [[1], [-1]]


def test_degrees_become_radians(tmp_path, body):
    (path := tmp_path / "log.csv").write_text("q (°),v (deg/s),u\n" + "180,-90,0\n" * 3, "utf-8")
    assert read_recording(path, body).measured[0] == pytest.approx([np.pi, -np.pi / 2])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.75", "high", "line 3, column 'qpos0': 'high' is no number"),
        ("0.75", "", "line 3, column 'qpos0': the value is missing"),
        ("-1.0", "-30", "line 3, column 'action0': -30 is outside the env's actions, -1 to 1"),
        ("0.04", "0.06", "line 4, column 'time': 0.04 after the row before"),
        ("0.04,", "0.04,0,", "line 4: 5 values under 4 headings"),
        ("action0", "torque", "has no actions: head their columns action0"),
        ("qvel0", "qpos0", "has the column 'qpos0' twice"),
        ("qvel0", "qpos1", "has a column 'qpos1': the env has 1 positions"),
        ("qpos0", "qpos5", "has no column qpos0"),
        (CLEAN, "time (ms),q,u\n0,0,0\n1,0,0\n2,0,0", "1 after the row before"),
        (CLEAN, "time_ms,q,u\n0,0,0\n10,0,0\n20,0,0", "10 after the row before"),
        (CLEAN, "", "holds no rows"),
        (CLEAN, CLEAN.split("\n")[0], "needs 3 rows, and it has 0"),
    ],
)
def test_a_wrong_table_is_refused_by_line_and_column(tmp_path, body, old, new, message):
    (path := tmp_path / "log.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_recording(path, body)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"qpos": np.zeros((5, 2))}, r"qpos is \[5, 2\], and must be \[rows, 1\]"),
        ({"actions": np.zeros(2)}, "actions has 2 rows, and qpos has 5"),
        ({"qvel": [0, 0, np.nan, 0, 0]}, r"qvel\[2, 0\]: the value is missing"),
        ({"qpos": np.array([{}] * 5)}, "no .npz of plain numbers"),
    ],
)
def test_a_wrong_npz_is_refused_by_array(tmp_path, body, arrays, message):
    np.savez(path := tmp_path / "log.npz", **{"qpos": np.zeros(5), "actions": np.zeros(4)} | arrays)
    with pytest.raises(InputError, match=message):
        read_recording(path, body)


def test_a_recording_gives_a_table_and_a_plot_without_a_model(tmp_path):
    qpos, qvel, actions = block_envs.log(mass=2.5, power=1)
    np.savez(path := tmp_path / "log.npz", qpos=qpos, qvel=qvel, actions=actions)
    result = footfall.identify(path, env=ENV, plot=tmp_path / "fit.png", progress=False)
    assert result["prediction_error"]["offline"] < result["prediction_error"]["nominal"] / 50
    assert in_words(result).splitlines()[1].split()[:5] == ["mass", "1", "to", "5", "2.5"]
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="give --env"):
        footfall.identify(path)
    with pytest.raises(InputError, match="Block-v0 has no physical parameters"):
        footfall.identify(path, env="Block-v0")
