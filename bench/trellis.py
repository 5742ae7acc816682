"""The peers' own problem: two leaning trees and five wires as 1,005 capsules, and 200 reaches to their shoots."""

import numpy as np
from peer_planner import Scene
from scipy.spatial.transform import Rotation
from ur_analytic_ik import ur5

ACROSS, UP = np.array([0, 1, 0]), np.array([-np.sin(np.radians(15)), 0, np.cos(np.radians(15))])
FOOT, STANDOFF = np.array([1.05, 0, 0]), 0.18  # metres; the standoff is flange to cutpoint
START = [0, -1.57, 0, -1.57, -1.57, 0]
R_WB, p_WB = Rotation.from_euler("z", 1.57 + np.pi).as_matrix(), np.array([0, 0, 0.9144])  # B: the DH base


def unit(v):
    return v / np.linalg.norm(v)


def goals(rng, scene, cut, along):
    """Clear IK solutions for the first of 50 random square-on approaches that has any."""
    for _ in range(50):
        z, X_BT = unit(np.cross(along, rng.normal(size=3))), np.eye(4)
        X_BT[:3] = R_WB.T @ np.c_[np.cross(along, z), along, z, cut - STANDOFF * z - p_WB]
        wrapped = [((q.ravel() + np.pi) % (2 * np.pi) - np.pi).tolist() for q in ur5.inverse_kinematics(X_BT)]
        if found := [q for q in wrapped if scene.clear(q)]:
            return found


def problems(robot):
    rng, obstacles, cuts = np.random.default_rng(1), [], []

    def limb(root, heading, length, radius, pieces, wobble):
        points = [root]
        for _ in range(pieces):
            points.append(points[-1] + unit(heading + rng.normal(0, wobble, 3)) * length / pieces)
            obstacles.append({"shape": "capsule", "a": points[-2].tolist(), "b": points[-1].tolist(), "radius": radius})
        return points

    for height in 0.45 * np.arange(1, 6):
        limb(FOOT + height * UP - 2 * ACROSS, ACROSS, 4, 0.0015, 1, 0)
    for foot in FOOT - 0.61 * ACROSS, FOOT + 0.61 * ACROSS:
        limb(foot, UP, 2.4, 0.03, 20, 0.02)
        for height in 0.45 * np.arange(1, 6):
            for side in -ACROSS, ACROSS:
                arm = limb(foot + height * UP, side, 0.61, 0.01, 8, 0.05)
                for i in rng.integers(1, 9, 10):
                    shoot = limb(
                        arm[i], unit(rng.normal(size=3)), rng.uniform(0.1, 0.3), rng.uniform(0.002, 0.005), 4, 0.15
                    )
                    cuts.append((shoot[2], unit(shoot[3] - shoot[1])))

    scene = Scene(robot, obstacles)
    reachable = [cut for cut in cuts if goals(rng, scene, *cut)]
    found = (goals(rng, scene, *cut) for cut in reachable * 10)
    reaches = [{"scene": "trellis", "start": START, "goals": ends} for ends in found if ends]
    return {"obstacles": obstacles, "problems": reaches[:200]}
