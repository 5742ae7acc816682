"""The shipped policies on piles that other programs settled and rendered."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from tools import DATA, ROOT, columns, positions, records, run, vertices

BOX = np.array([[-5.364, -1.684, -1.3], [-3.364, 5.316, 0.1]])
MODEL = ROOT / "lib/logyard/models/bc.onnx"


def cropped(pile: str, *flags: object) -> bytes:
    placed = ["--scale", 0.001, "--transform", DATA / "piles/crane_from_camera.txt"]
    window = ["--box", ",".join(map(str, BOX.flat)), "--margin", 0.5, "--points", 2048]
    return run("cloud-crop", DATA / f"piles/{pile}.ply", *placed, *window, *flags)


@pytest.mark.parametrize("pile", ["mound", "flat"])
@pytest.mark.parametrize("sample", ["random", "farthest"])
@pytest.mark.parametrize("policy", ["default", "heuristic"])
@pytest.mark.parametrize("seed", range(5))
def test_the_target_is_in_the_logs_near_their_middle_and_along_them(
    pile: str, sample: str, policy: str, seed: int
) -> None:
    [target] = records("grasp-score", "--policy", policy, stdin=cropped(pile, "--sample", sample, "--seed", seed))
    logs = np.genfromtxt(DATA / f"piles/{pile}-logs.csv", delimiter=",", names=True)
    near = logs[np.abs(logs["y"] - target["y"]) < 0.15]
    top = near[np.argmax(near["z"])]
    assert abs(target["x"] - top["x"]) < (0.3 if policy == "default" else 0.6)
    assert 0.05 < top["z"] + top["radius"] - target["z"] < 0.45
    along = columns(top, "axis_x", "axis_y") @ [np.cos(target["yaw"]), np.sin(target["yaw"])]
    assert abs(along) > np.cos(np.radians(15))


def test_onnx_runtime_gives_our_scores_from_the_documented_inputs(tmp_path: Path) -> None:
    cloud = cropped("mound")
    run("grasp-score", "--policy", "bc", "--scores", tmp_path / "scores.ply", stdin=cloud)
    ours = vertices((tmp_path / "scores.ply").read_bytes())["score"]
    points = positions(cloud) - [*BOX.mean(axis=0)[:2], BOX[0, 2]]
    [theirs] = onnxruntime.InferenceSession(MODEL).run(None, {"points": points[None].astype(np.float32)})
    in_box = np.isfinite(ours)
    assert in_box.sum() > 500
    np.testing.assert_allclose(ours[in_box], theirs[0, in_box, 0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("policy", ["default", "bc", "bc-rl"])
def test_the_ort_backend_gives_the_native_target_and_scores(
    policy: str, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
    monkeypatch.setenv("ORT_DYLIB_PATH", str(library))
    [native], [ort] = (
        records(
            "grasp-score", "--policy", policy, "--backend", name, "--scores", tmp_path / name, stdin=cropped("flat")
        )
        for name in ("native", "ort")
    )
    assert ort == pytest.approx(native, abs=1e-3)
    ours, theirs = (vertices((tmp_path / name).read_bytes())["score"] for name in ("native", "ort"))
    np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)


@pytest.mark.parametrize("pile", ["mound", "flat"])
def test_the_default_policy_hits_the_same_logs_when_cloud_and_box_are_moved(pile: str, tmp_path: Path) -> None:
    shift, moved = np.array([31.0, -17.5, 4.25]), np.eye(4)
    moved[:3, 3] = shift
    np.savetxt(tmp_path / "moved.txt", moved)
    window = ["--box", ",".join(map(str, (BOX + shift).flat)), "--margin", 0.5]
    elsewhere = run("cloud-crop", "--transform", tmp_path / "moved.txt", *window, stdin=cropped(pile))
    [here], [there] = (records("grasp-score", stdin=cloud) for cloud in (cropped(pile), elsewhere))
    np.testing.assert_allclose([there[axis] - here[axis] for axis in "xyz"], shift, atol=1e-3)
