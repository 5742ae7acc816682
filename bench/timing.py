"""Clocks, and the rows of the table."""

import json
import statistics
import subprocess
import time


def median_ms(call, repeats=7):
    """Wall time, after one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def output(*command):
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE).stdout


def library(*subject):
    return json.loads(output("billhook-bench", *subject))


def once(*command):
    """A whole process's output, its wall time in ms, and its peak memory in MB."""
    # GNU time, because a child of this process would inherit its peak.
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], check=True, capture_output=True)
    return done.stdout, 1e3 * (time.perf_counter() - start), int(done.stderr.split()[-1]) / 1024


def process(*command, repeats=7):
    """A whole process's median wall time in ms, and its peak memory in MB."""
    return median_ms(lambda: output(*command), repeats), once(*command)[2]


def duration(ms):
    return f"{ms:.3g} ms" if ms < 999 else f"{ms / 1e3:.3g} s"


def row(job, ours, peer="", peer_ms=None, peak_mb=None):
    """`ours` is milliseconds, or text for a figure without a peer."""
    compared = [duration(peer_ms), f"{peer_ms / ours:.1f}"] if peer else ["", ""]
    figure = ours if isinstance(ours, str) else duration(ours)
    return "| " + " | ".join([job, figure, f"{peak_mb:.0f} MB" if peak_mb else "", peer, *compared]) + " |"
