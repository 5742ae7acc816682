"""The recipes for Slurm, GNU parallel and cron."""

import shutil
from pathlib import Path

import pytest
from tools import ROOT, attempt, run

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


def test_the_crontabs_job_speaks_only_of_a_worse_model(tmp_path: Path) -> None:
    line = (RECIPES / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    job = line.replace("/usr/local/share/doc/billhook", str(ROOT)).split("full_pct")[0]
    job += "success_pct prune --trees 2 --episodes 24 --flow exact"
    tools, model = Path(str(shutil.which("rollout"))).parent, tmp_path / "models/latest.onnx"
    night = ["env", "-i", f"HOME={tmp_path}", f"PATH={tools}:/usr/bin:/bin", "sh", "-c", job]
    model.parent.mkdir()
    for name in ("ufo", "v-trellis", "v-trellis"):
        shutil.copy(ROOT / f"lib/orchard/models/{name}.onnx", model)
        done = attempt(*night)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    model.unlink()
    run("train-policy", "prune", "--method", "ppo", "--steps", 1, "--trees", 1, "-o", model)
    done = attempt(*night)
    assert done.returncode == 1
    assert b"is worse than" in done.stdout
