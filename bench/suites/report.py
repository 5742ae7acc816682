"""A million cycle records to a table with intervals of 10,000 resamples, on all cores."""

import time

import numpy as np
import pandas
import scipy.stats
from timing import once, row

EPISODES, CYCLES = 50_000, 20


def write_cycles(path):
    rng, count = np.random.default_rng(0), EPISODES * CYCLES
    episode, cycle = np.divmod(np.arange(count), CYCLES)
    deposited = rng.integers(0, 20, count)
    cycles = pandas.DataFrame({"policy": "bc", "episode": episode, "cycle": cycle + 1, "deposited": deposited})
    cycles["inventory"] = cycles.groupby("episode").deposited.transform("sum") + (episode % 7 == 0)
    cycles["alignment"], cycles["stability"] = np.where(deposited > 0, rng.uniform(0.8, 1, (2, count)), np.nan)
    cycles.to_json(path, orient="records", lines=True)


def with_pandas(path):
    cycles = pandas.read_json(path, lines=True)
    cycles["success"] = cycles.deposited > 0
    episodes, good = cycles.groupby(["policy", "episode"]), cycles[cycles.success].groupby(["policy", "episode"])
    table = good[["deposited", "alignment", "stability"]].mean()
    table["success"], table["cycles"] = episodes.success.mean(), episodes.size()
    table["clear"] = episodes.deposited.sum() / episodes.inventory.first()
    table["full"] = table.clear == 1
    table["c95"] = (
        cycles[episodes.deposited.cumsum() >= 0.95 * cycles.inventory].groupby(["policy", "episode"]).cycle.min()
    )
    data = table.to_numpy(float).T.copy()
    return scipy.stats.bootstrap((data,), np.mean, axis=1, n_resamples=10_000, batch=20, method="percentile")


def rows(scratch):
    path = scratch / "cycles.jsonl"
    write_cycles(path)
    _, ms, peak_mb = once("trial-report", path)
    start = time.perf_counter()
    with_pandas(path)
    yield row("report on 1 M cycles", ms, "pandas and SciPy", 1e3 * (time.perf_counter() - start), peak_mb)
