"""The log paper's Table III from its trials' records, intervals against SciPy, and the LaTeX table under pdflatex."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from tools import DATA, records, run

TRIALS = DATA / "crane/field-trials-reconstructed.csv"
# Logs per grasp, success, clear and cycles, for the heuristic, RL from scratch, BC and BC to RL.
POOLED = [[12.4, 79.6, 80.4, 49], [9.8, 76.2, 78.0, 63], [12.8, 65.7, 93.8, 70], [11.6, 83.6, 88.9, 55]]
SINGLE = {
    "mound": [[13.2, 80.0, 79.0, 15], [9.1, 86.4, 86.5, 22], [12.6, 72.2, 82.4, 18], [12.5, 81.2, 81.5, 16]],
    "double-mound": [[12.6, 84.2, 100.0, 19], [9.9, 71.4, 49.5, 14], [12.7, 56.7, 98.6, 30], [13.2, 76.5, 85.5, 17]],
    "flat": [[11.3, 73.3, 62.0, 15], [10.3, 70.4, 98.0, 27], [12.9, 72.7, 99.5, 22], [10.1, 90.9, 99.5, 22]],
}
NAMES = ("logs_per_grasp", "success_pct", "clear_pct", "cycles")


def test_the_pooled_rows_are_the_paper_s() -> None:
    rows = records("trial-report", TRIALS, "--pooled", "--format", "json")
    assert (np.abs(np.array([[row[name] for name in NAMES] for row in rows]) - POOLED) <= [0.1, 0.051, 0.051, 0]).all()


@pytest.mark.parametrize("profile", SINGLE)
def test_each_trial_is_the_paper_s(profile: str) -> None:
    rows = records("trial-report", TRIALS, "--by", "policy,profile", "--format", "json")
    found = [[row[name] for name in NAMES] for row in rows if row["profile"] == profile]
    np.testing.assert_allclose(found, SINGLE[profile], atol=0.051)


def test_intervals_and_paired_differences_agree_with_scipy() -> None:
    rng = np.random.default_rng(0)
    old = rng.gamma(2, 30, 200).astype(int) + 1
    new = old + rng.integers(0, 20, 200)
    lines = [f"{name},{i},1,1000,{n}\n" for name, logs in (("new", new), ("old", old)) for i, n in enumerate(logs)]
    table = "policy,episode,cycle,inventory,deposited\n" + "".join(lines)
    row = records("trial-report", "--compare", "old", "--format", "json", stdin=table.encode())[0]
    for name, data in (("logs_per_grasp", new), ("logs_per_grasp_diff", new - old)):
        low, high = scipy.stats.bootstrap((data,), np.mean, method="percentile", rng=rng).confidence_interval
        assert [row[f"{name}_lo"], row[f"{name}_hi"]] == pytest.approx([low, high], abs=0.03 * (high - low))
    exact = scipy.stats.binomtest(200, 200).proportion_ci()
    assert row["success_pct_lo"] == pytest.approx(100 * exact.low)


def test_the_latex_table_compiles_whatever_the_names(tmp_path: Path) -> None:
    names = ["[a]_b&c%d#e$", "\\input{x}~^", "BC→RL é 木 --", "*"]
    table = "policy,episode,success\n" + "".join(f"{name},{i},{i % 2}\n" for name in names for i in range(4))
    latex = run("trial-report", "--format", "latex", "--compare", "*", stdin=table.encode()).decode()
    (tmp_path / "paper.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}\n{latex}\\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    assert (tmp_path / "paper.pdf").exists()
