"""The runs of a batch: checking their settings, and simulating one into its report files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mobinet_agents import make_policy
from mobinet_env import InputError, Simulation
from mobinet_env.contacts import find_contacts
from mobinet_env.files import check_output, write_output
from mobinet_env.scenario.one import OneRun, SettingsError
from mobinet_env.scenario.one.settings import MAX_SECTION_COUNT, Settings
from mobinet_env.scenario.one.translation import translate_settings
from mobinet_experiments.one import buffers, contacts, messages
from mobinet_experiments.one.report import Report, ReportOptions

REPORTS: dict[str, type[Report]] = {
    report.__name__: report
    for report in (
        messages.MessageStatsReport,
        messages.DeliveredMessagesReport,
        messages.CreatedMessagesReport,
        messages.MessageDelayReport,
        contacts.ConnectivityONEReport,
        contacts.ContactTimesReport,
        contacts.InterContactTimesReport,
        buffers.BufferOccupancyReport,
    )
}


def load_run(settings: Settings) -> tuple[OneRun, list[ReportOptions]]:
    """Return the translation of `settings` and its reports, or raise a `SettingsError` with all problems."""
    section, reports = settings.get_section("Report"), []
    with settings.collect_problems():
        for number in range(1, section.get_integer("nrofReports", maximum=MAX_SECTION_COUNT) + 1):
            with settings.collect_problems():
                name = section.get_choice(f"report{number}", list(REPORTS), "report")
                reports.append(REPORTS[name].read_options(settings))
    return translate_settings(settings), list(dict.fromkeys(reports))


def check_batch(files: Sequence[Path], run_indices: range, overwrite: bool) -> tuple[list[int], list[str]]:
    """Check every run's settings and output paths before anything is simulated.

    Returns:
        The indices of the runs to simulate, without those that repeat an earlier one exactly; and the notes.

    Raises:
        InputError: A setting is invalid, a file may not be replaced, or two different reports have one path.
    """
    problems: dict[str, None] = {}
    notes: dict[str, None] = {}
    first_indices: dict[object, int] = {}
    writers: dict[Path, tuple[int, str]] = {}
    for run_index in run_indices:
        settings = Settings(files, run_index)
        if (first_index := first_indices.setdefault(settings.list_values(), run_index)) != run_index:
            notes[f"run {run_index + 1} has the same settings as run {first_index + 1}, and is skipped"] = None
            continue
        try:
            run, reports = load_run(settings)
        except SettingsError as error:
            problems |= dict.fromkeys(error.problems)
            continue
        notes |= dict.fromkeys(run.notes)
        for report in reports:
            writer = (run_index, report.name)
            if (other := writers.setdefault(report.path.resolve(), writer)) != writer:
                raise InputError(
                    f"{report.path} would be written by {other[1]} of run {other[0] + 1} and by {report.name} of run"
                    f" {run_index + 1}; put the settings that vary in Scenario.name, as in %%MovementModel.rngSeed%%"
                )
            check_output(report.path, overwrite=overwrite)
    if problems:
        raise SettingsError(*problems)
    return list(first_indices.values()), list(notes)


def simulate_reports(run: OneRun, options: Sequence[ReportOptions]) -> list[Report]:
    """Simulate `run` under its own router, and return the reports, ready to be formatted."""
    assert run.router is not None
    reports = [REPORTS[item.name](run, item) for item in options]

    def add_events(events: np.ndarray) -> None:
        events = events[events["time"] <= run.end_time + 1e-6]
        for report in reports:
            report.add_events(events)

    Simulation(run.router_scenario, make_policy(run.router.policy), run.seed, on_events=add_events).run()
    if contact_reports := [report for report in reports if report.needs_contacts]:
        all_contacts = find_contacts(run.scenario, run.seed)
        for report in contact_reports:
            report.contacts = all_contacts
    return reports


def write_reports(files: Sequence[Path], run_index: int, overwrite: bool) -> tuple[str, list[Path]]:
    """Simulate one run of a batch and write its reports. Returns the scenario's name and their paths."""
    run, options = load_run(Settings(files, run_index))
    for report in simulate_reports(run, options):
        with write_output(report.options.path, overwrite=overwrite) as path, path.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in report.format_lines())
    return run.scenario.name, [item.path for item in options]
