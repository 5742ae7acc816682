"""Clocks, and the rows of the table."""

import json
import statistics
import subprocess
import time


def median_ms(call, repeats=7, warm_up=True):
    """Wall time."""
    times = []
    for _ in range(repeats + warm_up):
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[warm_up:])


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
    """A whole process's median wall time in ms, and its peak memory in MB. Without repeats, both are of one run."""
    _, ms, peak_mb = once(*command)
    return median_ms(lambda: output(*command), repeats, warm_up=False) if repeats else ms, peak_mb


def shell(script, repeats=7):
    """The same for a command line or a pipeline, whose peak is that of its largest process."""
    needs_shell = any(mark in script for mark in "|<>*'")
    return process(*(["sh", "-c", script] if needs_shell else script.split()), repeats=repeats)


def best(peers, repeats=3):
    """The name and the time of the quickest of some calls."""
    return min(((name, median_ms(call, repeats)) for name, call in peers.items()), key=lambda peer: peer[1])


def duration(ms):
    return f"{ms:.3g} ms" if ms < 999 else f"{ms / 1e3:.3g} s"


def row(job, ours, peer="", peer_ms=None, peak_mb=None, limit=None):
    """`ours` is milliseconds, or text for a figure without a peer. `limit` is a name and milliseconds."""
    compared = [duration(peer_ms), f"{peer_ms / ours:.1f}"] if peer else ["", ""]
    figure = ours if isinstance(ours, str) else duration(ours)
    least = f"{limit[0]}, {duration(limit[1])}" if limit else ""
    return "| " + " | ".join([job, figure, f"{peak_mb:.0f} MB" if peak_mb else "", peer, *compared, least]) + " |"


def alone(job, timing):
    """The row of a `process` that nothing outside does."""
    return row(job, timing[0], peak_mb=timing[1])
