"""RRT-Connect on one thread: the search beside its peers on their trellis, and then whole plans on ours."""

import json
import os
import statistics
from pathlib import Path

import trellis
from ompl import util
from peer_planner import Scene, plan_ompl
from timing import duration, library, once, row


def rows(scratch):
    util.setLogLevel(util.LOG_NONE)
    util.RNG.setSeed(1)
    model = Path(os.environ["DATA"]) / "planning/ur5-spheres.json"
    robot = json.loads(model.read_text())
    data = trellis.problems(robot)
    (scratch / "trellis.json").write_text(json.dumps(data))
    ours = library("planner", model, scratch / "trellis.json", 1)
    ends = [(one["start"], one["goals"]) for one in data["problems"]]
    scan, tree = (Scene(robot, data["obstacles"], tree=has_tree) for has_tree in (False, True))
    for peer, runs in [
        ("VAMP-style scan", [scan.plan(*one, seed) for seed, one in enumerate(ends * 3)]),
        ("the same with a box tree", [tree.plan(*one, seed) for seed, one in enumerate(ends * 3)]),
        ("OMPL, from Python", [plan_ompl(tree, *one) for one in ends]),
    ]:
        yield row("search a trellis", ours["sampled"]["ms"], peer, 1e3 * statistics.median(run[1] for run in runs))
    yield row("search a trellis, with proof", ours["proved"]["ms"])

    batch = ["--episodes", 600, "--seed", 2000, "--timings", "--threads", 1]
    lines, _, peak_mb = once("rollout", "prune", "--policy", "rrt-connect", *batch)
    median_ms = 1e3 * statistics.median(json.loads(line)["plan_seconds"] for line in lines.splitlines())
    yield row("a whole plan: goals, search, smoothing, proof", duration(median_ms), peak_mb=peak_mb)
    for name in ("v-trellis", "ufo"):
        _, ms, peak_mb = once("gen-tree", "--architecture", name, "--count", 500, "--out-dir", scratch, "--threads", 2)
        yield row(f"`gen-tree` {name}, two threads", f"{5e5 / ms:.0f} trees/s", peak_mb=peak_mb)
