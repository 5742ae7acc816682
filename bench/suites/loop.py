"""What the shell loop pays in each cycle: starting, and a decision through each interface and backend."""

import os
import subprocess
from pathlib import Path

import frames
import numpy as np
import onnxruntime
from timing import alone, median_ms, output, process, row, shell

MODEL = Path(__file__).parents[2] / "lib/logyard/models/bc.onnx"
TOOLS = sorted(path.stem for path in (Path(__file__).parents[2] / "src/bin").glob("*.rs"))
SCORE = "grasp-score --site testbed"
STREAM = 200


def with_python(path, model):
    with path.open("rb") as file:
        points = frames.cropped(frames.read_ply(file)["xyz"])[1]
    return model.run(None, {model.get_inputs()[0].name: np.float32(points[None])})[0][0, :, 0].argmax()


def answer_ms(cloud, flags):
    """From one cloud to its target, while the tool stays alive."""
    with subprocess.Popen(f"{SCORE} {flags}".split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as tool:
        return median_ms(lambda: (tool.stdin.write(cloud), tool.stdout.read(1 << 16)), 60)


def rows(scratch):
    slowest = max(process(tool, "--version", repeats=21) for tool in TOOLS)
    yield row(
        "start the slowest tool", slowest[0], peak_mb=slowest[1], limit=("`true`", process("true", repeats=21)[0])
    )

    os.environ["ORT_DYLIB_PATH"] = str(next(Path(onnxruntime.__path__[0]).glob("capi/libonnxruntime.so*")))
    model = onnxruntime.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
    frame = frames.write_ply(scratch / "frame.ply", frames.frame(*frames.SIZES["2.3 M"]))
    peer_ms = median_ms(lambda: with_python(frame, model))
    for policy in ("default", "bc"):
        ms, peak_mb = shell(f"cloud-crop {frame} --site testbed | {SCORE} --policy {policy}")
        yield row(f"2.3 M points on disk to a target, by `{policy}`", ms, "numpy and ONNX Runtime", peer_ms, peak_mb)

    cloud = output(
        "sh",
        "-c",
        f"crane-exec gaze --site testbed --rig sim:{scratch}/pile.json --seed 2000 | cloud-crop --site testbed",
    )
    (scratch / "cloud.ply").write_bytes(cloud)
    for flags in ("--policy default", "--policy heuristic", "--policy bc", "--policy bc --backend ort"):
        yield alone(f"`grasp-score {flags}`, a file", shell(f"{SCORE} {flags} {scratch}/cloud.ply"))
        yield row("the same as a co-process", answer_ms(cloud, flags))
    (scratch / "clouds.ply").write_bytes(cloud * STREAM)
    ms, peak_mb = shell(f"{SCORE} --policy 'exec:{SCORE}' {scratch}/clouds.ply", 3)
    yield row("`default` behind `exec:`, each cloud", ms / STREAM, peak_mb=peak_mb)
