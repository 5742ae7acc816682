"""A recorded grasp cycle on one thread, in our simulator and in PhysX, and then whole episodes."""

import copy
import itertools
import json
import statistics
import time

import numpy as np
import sapien
from frames import SITE
from scipy.spatial.transform import Rotation
from timing import alone, library, once, output, row, shell

PHYSX = sapien.physx
STEEL, RACK = [0, 114, 178], [130, 130, 130]
STEPS_PER_FRAME, SETTLING_STEPS, GRAPPLE_RODS = 10, 180, 22


def pose(position, quat_xyzw):
    return sapien.Pose(position, np.roll(quat_xyzw, 1))


def add(scene, body, shape, place):
    body.attach(shape)
    entity = sapien.Entity().add_component(body)
    entity.pose = place
    scene.add_entity(entity)
    return body


def rod(part, material, is_prism=False):
    """Along x, from the origin."""
    length, radius = part["size"][0], max(part["size"][1:]) / 2
    if is_prism:
        ring = radius * np.exp(2j * np.pi * np.arange(12) / 12)
        corners = [[x, corner.real, corner.imag] for x in (0, length) for corner in ring]
        return PHYSX.PhysxCollisionShapeConvexMesh(np.float32(corners), [1, 1, 1], material)
    shape = PHYSX.PhysxCollisionShapeCapsule(radius, length / 2, material)
    shape.local_pose = sapien.Pose([length / 2, 0, 0])
    return shape


def physx_ms(cycle, is_prism):
    """Only its steps are timed: from the grapple's first touch, and then until the pile sleeps, as ours does."""
    PHYSX.set_body_config(solver_position_iterations=4, solver_velocity_iterations=1)
    system, material = PHYSX.PhysxCpuSystem(), PHYSX.PhysxMaterial(0.48, 0.48, 0)
    scene, parts, first = sapien.Scene([system]), cycle["parts"], cycle["frames"][0]
    system.timestep = 1 / 60
    floor = pose([0, 0, SITE["rack"]["bed_z"]], Rotation.from_euler("y", -90, degrees=True).as_quat())
    add(scene, PHYSX.PhysxRigidStaticComponent(), PHYSX.PhysxCollisionShapePlane(material), floor)
    for part in (part for part in parts if part["colour"] == RACK):
        pole = PHYSX.PhysxCollisionShapeBox(np.divide(part["size"], 2), material)
        add(scene, PHYSX.PhysxRigidStaticComponent(), pole, sapien.Pose(part["centre"]))
    steel = [index for index, part in enumerate(parts) if part["colour"] == STEEL]
    wood, tines = range(steel[0] + 1, steel[1]), steel[-GRAPPLE_RODS:]
    logs = [
        add(scene, PHYSX.PhysxRigidDynamicComponent(), rod(parts[i], material, is_prism), pose(*first[i])) for i in wood
    ]
    top = max(first[index][0][2] for index in wood)
    paths = [[np.r_[*frame[index]] for index in tines] for frame in cycle["frames"]]
    paths = np.array(list(itertools.dropwhile(lambda rods: min(rod[2] for rod in rods) > top + 0.3, paths)))
    grapple = [
        add(scene, PHYSX.PhysxRigidDynamicComponent(), rod(parts[index], material), pose(at[:3], at[3:]))
        for index, at in zip(tines, paths[0], strict=True)
    ]
    for body in grapple:
        body.kinematic = True

    def step():
        start = time.perf_counter()
        system.step()
        return 1e3 * (time.perf_counter() - start)

    total_ms = 0
    for (before, after), part in itertools.product(itertools.pairwise(paths), range(1, STEPS_PER_FRAME + 1)):
        after[:, 3:] *= np.sign((before[:, 3:] * after[:, 3:]).sum(axis=1, keepdims=True))
        for body, at in zip(grapple, before + (after - before) * part / STEPS_PER_FRAME, strict=True):
            body.kinematic_target = pose(at[:3], at[3:] / np.linalg.norm(at[3:]))
        total_ms += step()
    lifted = [body for body in logs if body.entity_pose.p[2] > top + 0.3]
    for body in grapple + lifted:
        scene.remove_entity(body.entity)
    for _ in range(SETTLING_STEPS):
        if all(body.is_sleeping for body in logs if body not in lifted):
            break
        total_ms += step()
    return total_ms


def long_rack(scratch):
    """The site of a rack of 55 m, and a crane that reaches all of it."""
    site = copy.deepcopy(SITE)
    rack, crane = site["rack"], site["crane"]
    rack["box"][4], rack["poles"][4]["y"], rack["poles"][5]["y"] = 53.3, 53.1, 53.1
    crane["stick_origin"][0], crane["hanger_origin"][0], crane["telescope"]["max"] = 18, 17, 20
    (path := scratch / "long.json").write_text(json.dumps(site))
    return path


def rows(scratch):
    cycles = [library("cycle", episode) for episode in range(5)]
    ours = statistics.mean(cycle["cycle_ms"] for cycle in cycles)
    for shape, is_prism in [("capsules", False), ("prisms", True)]:
        yield row(
            "a grasp cycle on 200 logs", ours, f"PhysX, {shape}", statistics.mean(physx_ms(c, is_prism) for c in cycles)
        )
    for policy in ("default", "bc"):
        lines, ms, peak_mb = once(
            "rollout", "logs", "--policy", policy, "--episodes", 12, "--seed", 2000, "--threads", 2
        )
        yield row(
            f"`rollout logs --policy {policy}`", f"{1e3 * len(lines.splitlines()) / ms:.1f} cycles/s", peak_mb=peak_mb
        )

    for logs, site in [(20, "testbed"), (200, "testbed"), (2000, long_rack(scratch))]:
        rig, target = f"--site {site} --rig sim:{scratch}/{logs}.json", scratch / "target"
        yield alone(f"lay {logs} logs, and gaze", shell(f"crane-exec gaze {rig} --logs {logs} >/dev/null", 0))
        output("sh", "-c", f"crane-exec gaze {rig} | cloud-crop --site {site} | grasp-score --site {site} >{target}")
        yield alone(f"grasp among {logs} logs", shell(f"crane-exec grasp {rig} <{target}", 0))
