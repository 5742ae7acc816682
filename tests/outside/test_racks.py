"""The default policy on racks that share no code with its simulator: points strewn evenly over simple solids."""

import json

import numpy as np
import pytest
from numpy.typing import NDArray
from tools import attempt

Points = NDArray[np.float64]
RACKS = 40
# Points to the square metre, before cloud-crop samples them.
DENSITY = 900


def tube(rng: np.random.Generator, start: Points, end: Points, radius: float) -> Points:
    """The upper side of a lying tube, or all round a standing one."""
    length = float(np.linalg.norm(end - start))
    axis = (end - start) / length
    side = np.cross(axis, [0, 0, 1] if abs(axis[2]) < 0.9 else [1, 0, 0])
    count = int(DENSITY * np.pi * radius * length)
    turn = rng.uniform(0, np.pi if abs(axis[2]) < 0.9 else 2 * np.pi, (count, 1))
    around = np.cos(turn) * side + np.sin(turn) * np.cross(side, axis)
    return np.asarray(start + rng.uniform(0, 1, (count, 1)) * (end - start) + radius * around)


def rack(rng: np.random.Generator, bed: str, logs: int, skew: float, lift: float) -> tuple[bytes, Points, float]:
    """A cloud in the box 0,0,0 to 2.2,6,1.5, its logs' centres, and their yaw."""
    parts = [np.zeros((0, 3))]
    if bed != "none":
        for x in (0.2, 2.0):
            parts += [tube(rng, np.array([x, y, 0]), np.array([x, y, 1.6]), 0.07) for y in (0.15, 5.85)]
    if bed == "floor":
        parts.append(rng.uniform([-0.5, -0.5, 0.01], [2.7, 6.5, 0.01], (DENSITY * 22, 3)))
    if bed == "rails":
        parts += [tube(rng, np.array([x, 0, -0.04]), np.array([x, 6, -0.04]), 0.055) for x in (0.4, 1.8)]
        parts += [tube(rng, np.array([0, y, 0.05]), np.array([2.2, y, 0.05]), 0.055) for y in (0.05, 5.95)]
    radius, yaw = rng.uniform(0.05, 0.08), rng.uniform(-skew, skew)
    half = np.array([np.cos(yaw), np.sin(yaw), 0]) * rng.uniform(1.1, 1.4)
    first = rng.uniform(1, 5 - 2 * radius * logs)
    # The outer logs of a heap with sides of 30 degrees.
    heights = np.minimum(np.arange(logs), np.arange(logs)[::-1]) * 1.15 * radius + radius
    centres = np.column_stack([1.1 + rng.uniform(-0.15, 0.15, logs), first + 2 * radius * np.arange(logs), heights])
    parts += [tube(rng, centre - half, centre + half, radius) for centre in centres]
    points = np.concatenate(parts)
    points += rng.normal([0, 0, lift], 0.008, points.shape)
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n"
    header += "".join(f"property double {axis}\n" for axis in "xyz") + "end_header\n"
    return header.encode() + points.tobytes(), centres + [0, 0, lift], yaw


def targets(clouds: list[bytes]) -> list[dict[str, float]]:
    cropped = attempt(
        "cloud-crop", "--box", "0,0,0,2.2,6,1.5", "--margin", 0.5, "--points", 2048, stdin=b"".join(clouds)
    )
    return [json.loads(line) for line in attempt("grasp-score", stdin=cropped.stdout).stdout.splitlines()]


@pytest.mark.parametrize("bed", ["floor", "rails", "none"])
@pytest.mark.parametrize("logs", [1, 3, 20])
@pytest.mark.parametrize(("skew", "lift"), [(0.03, 0), (0.4, 0), (0.03, 0.35)])
def test_the_target_is_on_the_logs_and_along_them(bed: str, logs: int, skew: float, lift: float) -> None:
    rng = np.random.default_rng(logs)
    clouds, piles, yaws = zip(*(rack(rng, bed, logs, skew, lift) for _ in range(RACKS)), strict=True)
    misses = []
    for target, centres, yaw in zip(targets(list(clouds)), piles, yaws, strict=True):
        if target["x"] is None:
            misses.append("none")
        elif np.linalg.norm(centres[:, :2] - [target["x"], target["y"]], axis=1).min() > 0.35:
            misses.append("aside")
        elif abs(target["yaw"] - yaw) > 0.15:
            misses.append("askew")
        elif target["z"] > centres[np.abs(centres[:, 1] - target["y"]).argmin(), 2] + 0.06:
            misses.append("above")
    # Over a box floor that is far too low, a last log shows less well.
    assert len(misses) <= RACKS // (8 if lift and logs == 1 else 20), sorted(misses)


@pytest.mark.parametrize("bed", ["floor", "rails"])
@pytest.mark.parametrize("lift", [0, 0.35])
def test_a_bare_rack_gives_none(bed: str, lift: float) -> None:
    rng = np.random.default_rng(0)
    found = targets([rack(rng, bed, 0, 0, lift)[0] for _ in range(RACKS)])
    assert [target["x"] for target in found] == [None] * RACKS
