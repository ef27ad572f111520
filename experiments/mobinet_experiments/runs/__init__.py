"""Running many simulations, each once, on any number of cores or machines, into one table."""

from mobinet_experiments.runs.job import Job, grid
from mobinet_experiments.runs.runner import Runner

__all__ = ["Job", "Runner", "grid"]
