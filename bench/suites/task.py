"""The pruning task, its flow and its recurrent network, each on one thread."""

import json
import statistics

import cv2
import numpy as np
import plyfile
import pybullet
import pybullet_data
import torch
from timing import library, median_ms, output, row
from torch import nn

SEQUENCES = STEPS = 16
IMAGES, NUMBERS = 384, 66
# The sizes at which exact flow traces the whole view and the window about the cutpoint, and their fields of view.
VIEWS = [(32, 18, 42), (32, 32, 17)]


class Actor(nn.Module):
    def __init__(self):
        super().__init__()
        self.filters, self.code, self.trunk = nn.Linear(32, 8), nn.Linear(96, 16), nn.Linear(16 + NUMBERS, 128)
        self.memory = nn.LSTM(128, 32)
        self.head = nn.Sequential(nn.Linear(160, 96), nn.ELU(), nn.Linear(96, 6))

    def forward(self, x):
        elu = nn.functional.elu
        code = elu(self.code(elu(self.filters(x[..., :IMAGES].unflatten(2, (-1, 32)))).flatten(2)))
        trunk = elu(self.trunk(torch.cat([code, x[..., IMAGES:]], dim=2)))
        return self.head(torch.cat([trunk, self.memory(trunk)[0]], dim=2))


def training_ms():
    net, observations = Actor(), torch.randn(STEPS, SEQUENCES, IMAGES + NUMBERS)
    optimiser = torch.optim.AdamW(net.parameters(), lr=1e-4, fused=True)

    def step():
        optimiser.zero_grad()
        net(observations).square().sum().backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimiser.step()

    return median_ms(step, 200)


def pybullet_step_ms(scratch):
    """One tree, an arm, one step of physics, and the two depth images. Ours has a row of trees, and more behind it."""
    output("gen-tree", "--seed", 2000, "-o", scratch / "tree.ply")
    mesh, path = plyfile.PlyData.read(scratch / "tree.ply"), str(scratch / "tree.obj")
    with open(path, "w") as file:
        np.savetxt(file, np.stack([mesh["vertex"][axis] for axis in "xyz"], axis=1), "v %f %f %f")
        np.savetxt(file, np.stack(mesh["face"]["vertex_indices"]) + 1, "f %d %d %d")
    pybullet.connect(pybullet.DIRECT)
    solid = pybullet.createCollisionShape(pybullet.GEOM_MESH, fileName=path, flags=pybullet.GEOM_FORCE_CONCAVE_TRIMESH)
    pybullet.createMultiBody(0, solid, pybullet.createVisualShape(pybullet.GEOM_MESH, fileName=path))
    arm = pybullet.loadURDF(f"{pybullet_data.getDataPath()}/kuka_iiwa/model.urdf", [0, -1.2, 0.5], useFixedBase=True)
    view = pybullet.computeViewMatrix([0.3, -0.7, 1.3], [0.3, 0, 1.3], [0, 0, 1])

    def step():
        pybullet.setJointMotorControlArray(arm, range(6), pybullet.VELOCITY_CONTROL, targetVelocities=[0.1] * 6)
        pybullet.stepSimulation()
        pybullet.getContactPoints(arm)
        for width, height, degrees in VIEWS:
            lens = pybullet.computeProjectionMatrixFOV(degrees, width / height, 0.05, 0.6)
            pybullet.getCameraImage(width, height, view, lens, flags=pybullet.ER_NO_SEGMENTATION_MASK)

    return median_ms(step, 60)


def dis(folder):
    """The share of twig pixels whose flow is nearer the twig's than the background's, and the time for a pair."""
    method, followed, times = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), [], []
    for pair in json.loads((folder / "pairs.json").read_text()):
        frames = [cv2.imread(folder / pair[name], cv2.IMREAD_GRAYSCALE) for name in ("now", "earlier")]
        times.append(median_ms(lambda frames=frames: method.calc(*frames, None), 1))
        twig = np.reshape(pair["twig"], (-1, 6))
        flow = method.calc(*frames, None)[twig[:, 1].astype(int), twig[:, 0].astype(int)]
        followed.extend(np.hypot(*(flow - twig[:, 2:4]).T) < np.hypot(*(flow - twig[:, 4:]).T))
    return 100 * np.mean(followed), statistics.median(times)


def rows(scratch):
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    ours = library("task")
    yield row("a step of the pruning task", ours["step_ms"], "PyBullet", pybullet_step_ms(scratch))
    yield row("train the recurrent actor on 256 steps", ours["training_ms"], "PyTorch", training_ms())
    ours, (followed_pct, peer_ms) = library("flow", scratch), dis(scratch)
    job, peer = f"flow, following {ours['followed_pct']:.0f}% of a twig", f"OpenCV DIS, {followed_pct:.0f}%"
    yield row(job, ours["flow_ms"], peer, peer_ms)
