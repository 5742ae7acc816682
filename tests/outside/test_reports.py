"""The log paper's Table III, from its trials' records."""

import pytest
from tools import DATA, records

TRIALS = DATA / "crane/field-trials-reconstructed.csv"


def test_the_pooled_rows_are_the_paper_s() -> None:
    rows = records("trial-report", TRIALS, "--pooled", "--format", "json")
    found = [[row[name] for name in ("logs_per_grasp", "success_pct", "clear_pct", "cycles")] for row in rows]
    paper = [[12.4, 79.6, 80.4, 49], [9.8, 76.2, 78.0, 63], [12.8, 65.7, 93.8, 70], [11.6, 83.6, 88.9, 55]]
    for ours, theirs in zip(found, paper, strict=True):
        assert ours[0] == pytest.approx(theirs[0], abs=0.1)
        assert ours[1:] == pytest.approx(theirs[1:], abs=0.051)
