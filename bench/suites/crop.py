"""A camera's frame to 2048 points: cloud-crop as a whole process, and the peers' calls inside a running Python."""

import numpy as np
import open3d
from timing import median_ms, process, row

LOW, HIGH = np.array([-5.864, -2.184, -1.3]), np.array([-2.864, 5.816, 0.1])
CRANE_FROM_CAMERA = np.array([[0, 0.4, -0.9165, 0], [1, 0, 0, 1], [0, -0.9165, -0.4, 1.5], [0, 0, 0, 1]])
VERTEX = np.dtype([("xyz", "<f4", 3), ("rgba", "u1", 4)])


def write_frame(path, width, height):
    """Rough ground from a mast, with colours, and no return at 15% of the pixels."""
    rng = np.random.default_rng(0)
    u, v = np.meshgrid(np.linspace(-1.2, 1.2, width), np.linspace(-0.2, 0.8, height))
    rays = np.stack([u, v, np.ones_like(u)], axis=-1).reshape(-1, 3)
    frame = np.zeros(len(rays), VERTEX)
    frame["xyz"] = rays * (rng.uniform(-2.6, -2.2, len(rays)) / (rays @ CRANE_FROM_CAMERA[2, :3]))[:, None]
    frame["xyz"][rng.random(len(rays)) < 0.15] = np.nan
    fields = [f"float {axis}" for axis in "xyz"] + [f"uchar {name}" for name in ("red", "green", "blue", "alpha")]
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(frame)}\n"
    path.write_bytes((header + "".join(f"property {one}\n" for one in fields) + "end_header\n").encode() + frame.data)


def with_open3d(path):
    cloud = open3d.io.read_point_cloud(str(path), remove_nan_points=True).transform(CRANE_FROM_CAMERA)
    cloud = cloud.crop(open3d.geometry.AxisAlignedBoundingBox(LOW, HIGH))
    return cloud.random_down_sample(2048 / len(cloud.points))


def with_numpy(path):
    with path.open("rb") as file:
        while file.readline() != b"end_header\n":
            pass
        frame = np.fromfile(file, VERTEX)
    matrix = CRANE_FROM_CAMERA.astype(np.float32)
    points = matrix[:3, :3] @ frame["xyz"].T + matrix[:3, 3:]
    low, high = (corner.astype(np.float32)[:, None] for corner in (LOW, HIGH))
    inside = np.flatnonzero(((points >= low) & (points <= high)).all(axis=0))
    chosen = np.random.default_rng(0).choice(inside, 2048, replace=False)
    return points[:, chosen], frame["rgba"][chosen]


def rows(scratch):
    frame, transform = scratch / "frame.ply", scratch / "transform.txt"
    write_frame(frame, 1920, 1200)
    np.savetxt(transform, CRANE_FROM_CAMERA)
    box = ",".join(map(str, [*LOW, *HIGH]))
    ms, peak_mb = process("cloud-crop", frame, "--transform", transform, "--box", box, "--points", 2048)
    for peer, call in (("Open3D", with_open3d), ("numpy", with_numpy)):
        yield row("crop 2.3 M points", ms, peer, median_ms(lambda call=call: call(frame)), peak_mb)
