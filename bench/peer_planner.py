"""The planner's peers: the sphere-model checker in spheres/, with its own RRT-Connect or with OMPL's."""

import ctypes as c
import json
import time
from pathlib import Path

import numpy as np
from ompl import base, geometric
from scipy.spatial.transform import Rotation

lib = c.CDLL(Path(__file__).parent / "spheres/target/release/libspheres.so")
lib.load.restype, lib.clear.restype, lib.plan.restype = c.c_void_p, c.c_bool, c.c_bool
Joints = c.c_float * 6


class Scene:
    """Cylinders become capsules, or boxes if `square`, which is how VAMP treats this data."""

    def __init__(self, robot, obstacles, square=False, tree=True):
        boxes, capsules = [], []
        for o in obstacles:
            if o["shape"] == "capsule":
                a, axis = np.array(o["a"]), np.subtract(o["b"], o["a"])
            else:
                R, p = Rotation.from_quat(o["quat_xyzw"]).as_matrix(), np.array(o["position"])
                if o["shape"] == "box" or square:
                    half = o.get("half_extents") or [o["radius"], o["radius"], o["length"] / 2]
                    boxes.append([np.c_[R.T, -R.T @ p].tolist(), half])
                    continue
                axis = R[:, 2] * o["length"]
                a = p - axis / 2
            capsules.append([a.tolist(), axis.tolist(), o["radius"], 1 / (axis @ axis)])
        text, seconds = json.dumps(robot | {"boxes": boxes, "capsules": capsules}), c.c_double()
        self.world = c.c_void_p(lib.load(text.encode(), tree, c.byref(seconds)))
        self.index_seconds = seconds.value

    def clear(self, q):
        return lib.clear(self.world, Joints(*q))

    def plan(self, start, goals, seed):
        """Return solved, seconds, and whether a finer recheck finds a contact."""
        ends, out = (Joints * (1 + len(goals)))(*map(tuple, [start, *goals])), (c.c_double * 2)()
        return lib.plan(self.world, ends, c.c_size_t(len(ends)), True, True, c.c_uint64(seed), out), *out


def plan_ompl(scene, start, goals):
    space = base.RealVectorStateSpace(6)
    space.setBounds(-np.pi, np.pi)
    space.setLongestValidSegmentFraction(1 / 32 / space.getMaximumExtent())
    setup = geometric.SimpleSetup(space)
    setup.setStateValidityChecker(lambda s: scene.clear(s[0:6]))
    info = setup.getSpaceInformation()
    goal, planner, state = base.GoalStates(info), geometric.RRTConnect(info), space.allocState()
    for q in goals:
        state[0:6] = q
        goal.addState(state)
    state[0:6] = start
    setup.setStartState(state)
    setup.setGoal(goal)
    planner.setRange(1.5)
    setup.setPlanner(planner)
    setup.setup()
    began = time.thread_time()
    setup.solve(1.0)
    return setup.haveExactSolutionPath(), time.thread_time() - began
