"""The recipes for Slurm and GNU parallel."""

from pathlib import Path

import pytest
from tools import ROOT, run

RECIPES = ROOT / "recipes"
JOBS = [["logs", "--policy", "heuristic", "--logs", 20], ["prune", "--policy", "hybrid-ppo", "--trees", 2]]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: str(job[0]))
@pytest.mark.parametrize(
    "recipe",
    [[ROOT / "tests/outside/one-node-slurm.sh", RECIPES / "slurm.sh"], [RECIPES / "parallel.sh"]],
    ids=["slurm", "parallel"],
)
def test_shards_give_the_records_and_the_report_of_one_run(
    recipe: list[Path], job: list[object], tmp_path: Path
) -> None:
    report, whole = run(*recipe, tmp_path / "a batch", 3, 7, *job), run("rollout", *job, "--episodes", 7)
    shards = b"".join(path.read_bytes() for path in tmp_path.glob("*/*.jsonl"))
    assert sorted(shards.splitlines()) == sorted(whole.splitlines())
    assert report == run("trial-report", stdin=whole)
