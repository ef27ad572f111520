"""The kinds of verdict that several reproductions give."""

import pandas as pd

from mobinet_experiments.report import Report
from mobinet_experiments.report.statistics import reduction

SIMILARITY_TOLERANCE = 0.1  # Two delays are "similar" when they differ by at most this share.
# The paper gives no settings for Seek-and-focus. The untuned ones use the timers that fit its Utility.
UNTUNED = "seek-focus (untuned)"
SEEK_FOCUS_POLICIES = {
    UNTUNED: "seek-focus,speed=1,threshold=100,focus_timer=20,probability=0.5,focus_timeout=10,seek_timeout=50",
    "seek-focus": "seek-focus",
}


def format_cell(cell: tuple[str, float]) -> str:
    return f"{cell[0]} at {cell[1]:g} m"


def select_cell(runs: pd.DataFrame, scenario: str, range_m: float) -> pd.DataFrame:
    return runs[(runs["scenario"] == scenario) & (runs["range_m"] == range_m)]


def format_percentages(shares: pd.Series) -> str:
    return " / ".join(f"{share:.0%}" for share in shares)


def format_reduction(relative_reduction: tuple[float, float]) -> str:
    """Format the (share, 95% half-width) that `reduction` returns."""
    share, half_width = relative_reduction
    return f"{abs(share):.0%} ± {half_width:.0%} {'lower' if share >= 0 else 'higher'}"


def judge_delay_reduction(
    report: Report, claim: str, runs: pd.DataFrame, other: str, share: float, source: str
) -> None:
    """Add a verdict on the claim that drl-cl's delay, in one cell's `runs`, is `share` below policy `other`'s."""
    measured, half_width = reduction(runs, "drl-cl", other)
    rule = "Held if the cut is above zero and its 95% interval reaches that."
    holds = measured - half_width > 0 and measured + half_width >= share
    report.verdict(f"{claim} {rule}", format_reduction((measured, half_width)), holds, source)
