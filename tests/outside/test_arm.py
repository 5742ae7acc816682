"""The UR5e against eaik and real logs, the planner on public problems, and trees in other readers."""

import io
import json
from pathlib import Path

import numpy as np
import open3d
import plyfile
import pytest
from eaik.IK_DH import DhRobot
from scipy.spatial.transform import Rotation
from tools import DATA, Floats, records, run

EAIK = DhRobot(
    np.array([1, 0, 0, 1, -1, 0]) * np.pi / 2,
    np.array([0, -0.425, -0.3922, 0, 0, 0]),
    np.array([0.1625, 0, 0, 0.1333, 0.0997, 0.0996]),
)
JOINTS = np.random.default_rng(1).uniform(-np.pi, np.pi, (20_000, 6))


def flanges(joints: Floats, *flags: object) -> tuple[Floats, Rotation]:
    table = "q0,q1,q2,q3,q4,q5\n" + "".join(",".join(map(str, row)) + "\n" for row in joints)
    rows = records("ur5-reach", "--fk", "--format", "json", *flags, stdin=table.encode())
    poses = np.array([[row[name] for name in ("x", "y", "z", "qx", "qy", "qz", "qw")] for row in rows])
    return poses[:, :3], Rotation.from_quat(poses[:, 3:])


def test_forward_kinematics_agree_with_eaik() -> None:
    (places, turns), theirs = flanges(JOINTS), np.array([EAIK.fwdKin(row) for row in JOINTS])
    np.testing.assert_allclose(places, theirs[:, :3, 3], atol=1e-12)
    np.testing.assert_allclose(turns.as_matrix(), theirs[:, :3, :3], atol=1e-12)


def test_inverse_kinematics_give_eaik_s_exact_solutions() -> None:
    solved = json.loads(run("billhook-bench", "inverse", stdin=json.dumps(JOINTS.tolist()).encode()))
    for joints, ours in zip(JOINTS, solved, strict=True):
        answer = EAIK.IK(EAIK.fwdKin(joints))
        theirs = np.vstack([np.array(answer.Q)[~np.array(answer.is_LS)], joints])
        apart = np.abs(np.sin((np.array(ours)[:, None] - theirs) / 2)).max(axis=2)
        assert apart.min(axis=0).max() < 1e-5 and apart.min(axis=1).max() < 1e-5, joints


@pytest.mark.parametrize(("log", "tool_mm"), [("a", [1.04, -0.90, 0.76]), ("b", [3.44, 1.35, 149.92])])
def test_a_real_robot_s_log_differs_by_its_tool_and_calibration(log: str, tool_mm: list[float]) -> None:
    rows = np.genfromtxt(DATA / f"ur5e/ur5e_static_{log}.csv", names=True)
    joints, logged = (np.stack([rows[f"actual_{name}_{i}"] for i in range(6)], axis=1) for name in ("q", "TCP_pose"))
    places, turns = flanges(joints)
    np.testing.assert_allclose(1e3 * turns.inv().apply(logged[:, :3] - places).mean(axis=0), tool_mm, atol=0.02)
    assert np.degrees((turns.inv() * Rotation.from_rotvec(logged[:, 3:])).magnitude()).max() < 0.5


def test_calibration_files_move_the_flange_by_nothing_and_by_millimetres() -> None:
    nominal, default, real = (
        flanges(JOINTS[:3000], *flags)[0]
        for flags in [
            [],
            *(["--calibration", DATA / f"ur5e/ur5e_{n}.yaml"] for n in ("default_kinematics", "real_calibration")),
        ]
    )
    assert np.abs(default - nominal).max() < 1e-6
    assert np.linalg.norm(real - nominal, axis=1).mean() == pytest.approx(0.0012, abs=0.0002)


def test_every_valid_motion_bench_maker_problem_is_solved_and_proved() -> None:
    [result] = records("billhook-bench", "planner", DATA / "planning/ur5-spheres.json", DATA / "planning/ur5.json", 60)
    assert result["proved"]["solved"] == result["proved"]["runs"] == 689 * result["seeds"]


@pytest.mark.parametrize("encoding", [[], ["--ascii"]])
def test_a_tree_opens_in_plyfile_and_open3d(encoding: list[str], tmp_path: Path) -> None:
    tree = run("gen-tree", *encoding)
    (tmp_path / "tree.ply").write_bytes(tree)
    faces = plyfile.PlyData.read(io.BytesIO(tree))["face"]
    mesh = open3d.io.read_triangle_mesh(str(tmp_path / "tree.ply"))
    np.testing.assert_array_equal(np.asarray(mesh.triangles), np.stack(faces["vertex_indices"]))
    colours = np.asarray(mesh.vertex_colors)[np.asarray(mesh.triangles)[:, 0]]
    assert len(np.unique(np.c_[faces["label"], colours], axis=0)) == len(np.unique(colours, axis=0)) == 7
