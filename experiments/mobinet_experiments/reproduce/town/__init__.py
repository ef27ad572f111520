"""A small generated town, as settings for The ONE with WKT maps, and the comparison of policies on it."""

from pathlib import Path

SETTINGS_PATH = Path(__file__).parent / "files" / "town.txt"
# MessageStatsReport of The ONE 1.6.0 on that file, by Group.router, Group.bufferSize and MovementModel.rngSeed.
REFERENCE_PATH = Path(__file__).parent / "the_one.csv"
