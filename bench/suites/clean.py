"""Thinning, outlier removal and ICP from a file, on all cores. Ours is a whole process; Open3D is running."""

import json
import subprocess

import numpy as np
import open3d
from scipy.spatial.transform import Rotation
from timing import median_ms, once, process, row

REGISTRATION = open3d.pipelines.registration


def scan(count, seed):
    """A mound of logs, line by line as a camera gives it, with 2 mm of noise and 1% strays."""
    rng, side = np.random.default_rng(seed), int(count**0.5)
    x, y = ((np.mgrid[:side, :side].reshape(2, -1) + rng.random((2, side * side))) / side) * [[3], [7]]
    z = np.exp(-((y - 3) ** 2) / 3) * (1 + 0.2 * np.sin(2 * x)) + 0.05 * np.abs(np.sin(28 * y + x))
    z += rng.normal(0, 0.002, len(z)) + (rng.random(len(z)) < 0.01) * rng.random(len(z))
    return np.c_[x, y, z]


def write(path, points):
    fields = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{fields}end_header\n"
    path.write_bytes(header.encode() + points.astype("<f4").tobytes())
    return path


def read(path):
    return open3d.io.read_point_cloud(str(path))


def with_icp(source, target):
    source, target = read(source), read(target)
    target.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(24))
    method = REGISTRATION.TransformationEstimationPointToPlane(REGISTRATION.TukeyLoss(0.06))
    return REGISTRATION.registration_icp(source, target, 0.06, np.eye(4), method).transformation


def rows(scratch):
    for count, size in [(200_000, "200 k"), (2_000_000, "2 M")]:
        truth, repeats = scan(count, 1), 3 if count < 1e6 else 1
        moved = Rotation.from_rotvec([0.004, -0.003, 0.005]).apply(truth) + np.array([0.02, -0.01, 0.01])
        source, target = write(scratch / "source.ply", moved), write(scratch / "target.ply", scan(count, 2))
        for job, flags, peer in [
            ("thin", ["--voxel", 0.05], lambda cloud: cloud.voxel_down_sample(0.05)),
            ("drop outliers from", ["--outlier-radius", 0.03], lambda cloud: cloud.remove_radius_outlier(3, 0.03)),
        ]:
            ms, peak_mb = process("cloud-crop", target, *flags, "-o", "/dev/null")
            peer_ms = median_ms(lambda peer=peer, target=target: peer(read(target)), repeats)
            yield row(f"{job} {size} points", ms, "Open3D", peer_ms, peak_mb)

        ms, peak_mb = process("cloud-align", source, target, repeats=3)
        found = [np.reshape(json.loads(once("cloud-align", source, target)[0])["target_from_source"], (4, 4))]
        peer_ms = median_ms(lambda found=found, s=source, t=target: found.append(with_icp(s, t)), repeats)
        ours, theirs = (1e3 * np.abs(moved @ one[:3, :3].T + one[:3, 3] - truth).max() for one in found[:2])
        yield row(f"align {size} points, to {ours:.2f} mm", ms, f"Open3D, to {theirs:.2f} mm", peer_ms, peak_mb)

    endless = f"for i in $(seq 420); do cat {target}; done | time -f %M cloud-crop --points 2048 -o /dev/null"
    peak_kb = subprocess.run(["sh", "-c", endless], check=True, capture_output=True).stderr
    yield row("sample a 10 GB stream", "", peak_mb=int(peak_kb) / 1024)
