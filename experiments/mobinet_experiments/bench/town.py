"""A settings file of The ONE in both simulators: the user's, or else the shipped town."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path

from mobinet_env.mobility.maps.street_map import build_street_map
from mobinet_env.mobility.maps.wkt import parse_wkt
from mobinet_env.scenario.one import load_one_settings
from mobinet_env.scenario.one.settings import Settings
from mobinet_experiments.bench.cases import Case, Options, time_command, timed
from mobinet_experiments.bench.peers import measure_the_one
from mobinet_experiments.one.batch import load_run, simulate_reports
from mobinet_experiments.reproduce.town import SETTINGS_PATH

_TARGETS = {"DirectDelivery": 30, "Epidemic": 30, "SprayAndWait": 30, "MaxProp": 20}  # Multiples of The ONE's speed.


def cases(options: Options) -> Iterator[Case]:
    path = options.one_settings or SETTINGS_PATH
    end_time = options.size(int(load_one_settings(path, directory=path.parent, with_router=False).end_time))
    files = {router: [path, _write_overrides(options.scratch, router, end_time)] for router in _TARGETS}
    for router, target in _TARGETS.items():
        peer = f"The ONE {router}"
        if options.the_one:
            yield Case(
                peer, functools.partial(measure_the_one, options.the_one, files[router], path.parent), own_process=True
            )
        timer = timed(functools.partial(_run_from_files, files[router]))
        yield Case(router, timer, against=peer, at_least=target, most_mb=500, warm_up=True)
    command: list[str | Path] = [sys.executable, "-m", "mobinet_experiments", "one", "--overwrite", *files["Epidemic"]]
    timer = functools.partial(time_command, command, str(path.parent))
    yield Case("Epidemic, whole process", timer, against="The ONE Epidemic", own_process=True)


def _write_overrides(directory: Path, router: str, end_time: int) -> Path:
    path = directory / f"{router}.txt"
    path.write_text(
        f"Group.router = {router}Router\nScenario.endTime = {end_time}\nReport.nrofReports = 1\n"
        f"Report.report1 = MessageStatsReport\nMessageStatsReport.output = {(directory / 'report.txt').as_posix()}\n"
    )
    return path


def _run_from_files(files: list[Path]) -> None:
    """Do all that `mobinet one` does after start-up: read the settings and maps, simulate, and format the report."""
    parse_wkt.cache_clear()
    build_street_map.cache_clear()
    for report in simulate_reports(*load_run(Settings(files, directory=files[0].parent))):
        list(report.format_lines())
