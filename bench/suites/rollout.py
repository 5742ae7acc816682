"""Whole episodes of the log job on two threads, with the camera and the policy."""

from timing import once, row


def rows(_scratch):
    cycles, ms, peak_mb = once("rollout", "logs", "--policy", "bc", "--episodes", 40, "--seed", 2000, "--threads", 2)
    yield row("`rollout logs`, two threads", f"{1e3 * len(cycles.splitlines()) / ms:.1f} cycles/s", peak_mb=peak_mb)
