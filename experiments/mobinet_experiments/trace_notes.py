"""Notes on a scenario's input: what was merged, omitted or assumed in reading its trace or The ONE's settings."""

import sys
from collections.abc import Iterable

from mobinet_env import Scenario


def list_trace_notes(scenarios: Iterable[Scenario]) -> list[str]:
    """Return each distinct note as `SCENARIO: NOTE`."""
    notes = (
        f"{scenario.name}: {note}"
        for scenario in scenarios
        for note in (*scenario.notes, *(scenario.trace.notes if scenario.trace else ()))
    )
    return list(dict.fromkeys(notes))


def print_trace_notes(scenarios: Iterable[Scenario]) -> None:
    """Print the scenarios' notes to standard error, each once."""
    for note in list_trace_notes(scenarios):
        print(f"mobinet: {note}", file=sys.stderr)
