"""Running SUMO's programs. Floating car data comes through a pipe, so it is never stored."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from mobinet_env.errors import InputError, import_optional
from mobinet_env.traces import Movement
from mobinet_experiments.cities.windows import WindowPlan, cut_windows

# Standard output must carry positions in metres, each second, and nothing else.
_STREAM_OPTIONS = {
    "fcd-output": "stdout",
    "fcd-output.attributes": "x,y",
    "device.fcd.period": "1",
    "no-step-log": "true",
    "no-warnings": "true",
}
_QUIET_OPTIONS = {"verbose": "false", "print-options": "false", "duration-log.statistics": "false"}
# Options that filter, redirect or reformat the floating car data. The fcd-replay device is an input, and is kept.
_RECORDING_OPTION = re.compile(r"(person-)?(fcd-output|device\.fcd\.).*|output\.(format|compression)")
_MIN_PRECISION = 2  # Decimals of a metre; SUMO's default.


def sumo_windows(
    configuration: Path,
    plan: WindowPlan,
    until: int | None = None,
    progress: Callable[[float], None] = lambda time: None,
) -> Iterator[Movement]:
    """Simulate a SUMO scenario, and yield its windows.

    Args:
        configuration: A .sumocfg file. Its options for floating car data are ignored.
        plan: The windows to cut.
        until: The second at which SUMO stops. By default, after the last window or at the configuration's end.
        progress: Called with the simulated time in seconds.
    """
    if not configuration.is_file():
        raise InputError(f"{configuration}: no such file")
    settings = _STREAM_OPTIONS | _QUIET_OPTIONS
    if plan.starts:
        settings |= {"device.fcd.begin": str(min(plan.starts)), "end": str(max(plan.starts) + plan.length)}
    if until is not None:
        settings["end"] = str(until)
    with tempfile.TemporaryDirectory() as directory:
        settings["configuration-file"] = str(_copy_without_recording_options(configuration, Path(directory)))
        with run_program("sumo", settings) as output:
            yield from cut_windows(output, str(configuration), plan, progress)


def _copy_without_recording_options(configuration: Path, directory: Path) -> Path:
    """Write the copy, and return its path. The command line can override an option, but cannot unset a filter."""
    path = directory / "copy.sumocfg"
    # SUMO resolves the file's synonyms and relative paths.
    settings = {"configuration-file": str(configuration.resolve()), "save-configuration": "stdout", **_QUIET_OPTIONS}
    with run_program("sumo", settings) as output:
        text = output.read()
    root = ElementTree.fromstring(text[text.find(b"<") :])
    for section in root:
        for option in list(section):
            is_too_coarse = option.tag == "precision" and int(option.attrib["value"]) < _MIN_PRECISION
            if is_too_coarse or _RECORDING_OPTION.fullmatch(option.tag):
                section.remove(option)
    ElementTree.ElementTree(root).write(path)
    return path


@contextmanager
def run_program(program: str, settings: dict[str, str]) -> Iterator[IO[bytes]]:
    """Yield the standard output of one of SUMO's programs. An error that it logs takes precedence over ours."""
    command = [str(Path(import_optional("sumo", "sumo").SUMO_HOME, "bin", program))]
    command += ["--language", "C"]  # `_raise_logged_error` reads English.
    command += [word for key, value in settings.items() for word in (f"--{key}", value)]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        assert process.stdout
        try:
            yield process.stdout
        except InputError:
            _raise_logged_error(program, log)
            with suppress(subprocess.TimeoutExpired):  # Its output closes shortly before it exits.
                if (status := process.wait(0.2)) < 0:
                    raise InputError(f"{program} was ended by signal {-status}, perhaps for lack of memory") from None
            raise
        finally:
            process.kill()
        _raise_logged_error(program, log)


def _raise_logged_error(program: str, log: IO[bytes]) -> None:
    log.seek(0)
    _, failed, cause = log.read().decode(errors="replace").partition("Error: ")
    if failed:
        raise InputError(f"{program} failed: {' '.join(cause.partition('Quitting')[0].split())[:400]}") from None
