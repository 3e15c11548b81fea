"""A short run of `benchmarks/corrected_coverage.py`, which has each correction's own figure."""

from statistics import fmean

from benchmarks.corrected_coverage import CORRECTIONS, simulate


def test_intervals_hold_after_corrections():
    studies = [simulate(story, seed, 100) for story in CORRECTIONS for seed in range(8)]
    assert fmean(covered for study in studies for covered in study.values()) >= 0.93
