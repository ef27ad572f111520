"""Workload W in other simulators, which the user installs."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mobinet_env import InputError
from mobinet_experiments.bench.cases import Case, Options, time_command

# Transfers are instant and buffers never fill, as in our model. 0.2 messages a second, as in W.
_ONE_SETTINGS = """
Scenario.name = W
Scenario.simulateConnections = true
Scenario.updateInterval = 1
Scenario.endTime = {steps}
Scenario.nrofHostGroups = 2
radio.type = SimpleBroadcastInterface
radio.transmitSpeed = 1000M
radio.transmitRange = 50
Group.movementModel = RandomWaypoint
Group.router = {router}Router
Group.bufferSize = 1000M
Group.waitTime = 0, 0
Group.nrofInterfaces = 1
Group.interface1 = radio
Group.deleteDelivered = true
Group1.groupID = s
Group1.nrofHosts = 80
Group1.speed = 1, 5
Group2.groupID = f
Group2.nrofHosts = 20
Group2.speed = 13, 17
MovementModel.rngSeed = 1
MovementModel.worldSize = 1000, 1000
MovementModel.warmup = 1000
Events.nrof = 1
Events1.class = MessageEventGenerator
Events1.interval = 1, 10
Events1.size = 1
Events1.hosts = 0, 100
Events1.time = 0, {traffic}
Events1.prefix = M
SprayAndWaitRouter.nrofCopies = 8
SprayAndWaitRouter.binaryMode = true
ProphetRouter.secondsInTimeUnit = 30
Optimization.cellSizeMult = 5
Optimization.randomizeUpdateOrder = true
"""
_REPORT_SETTINGS = """
Report.nrofReports = 1
Report.report1 = MessageStatsReport
MessageStatsReport.output = {path}
"""
_PONS_SCRIPT = """
import random, pons, pons.routing
random.seed(1)
moves = []
for first, count, speeds in ((0, 80, (1, 5)), (80, 20, (13, 17))):
    waypoints = pons.generate_randomwaypoint_movement({steps}, count, 1000, 1000, *speeds, max_pause=0)
    moves += [(time, node + first, *point) for time, node, *point in waypoints]
nodes = pons.generate_nodes(100, net=[pons.NetworkSettings("radio", range=50)], router=pons.routing.{router}Router())
traffic = dict(type="single", interval=5, src=(0, 100), dst=(0, 100), size=1, id="M", end_time={traffic})
logging_config = dict(movement_logger=False, peers_logger=False, event_logger=False)
simulation = pons.NetSim({steps}, nodes, (1000, 1000), sorted(moves), [traffic], logging_config)
simulation.setup()
simulation.run()
assert simulation.routing_stats["created"], "PONS created no message"
"""


def check_peers(options: Options) -> None:
    """Raise InputError if `options.the_one` is not a compiled copy of The ONE."""
    if options.the_one and not (options.the_one / "target" / "core" / "DTNSim.class").exists():
        raise InputError(f"{options.the_one} is not a compiled copy of The ONE: it has no target/core/DTNSim.class")


def measure_the_one(home: Path, files: Sequence[Path], working_directory: Path) -> float:
    """Run The ONE, compiled in `home`, on the settings `files`, and return the CPU seconds of its process."""
    class_path = os.pathsep.join(map(str, [home / "target", *home.glob("lib/*.jar")]))
    with tempfile.TemporaryDirectory() as scratch:
        report_path, overrides_path = Path(scratch, "report.txt"), Path(scratch, "overrides.txt")
        overrides_path.write_text(_REPORT_SETTINGS.format(path=report_path.as_posix()))
        command: list[str | Path] = ["java", "-cp", class_path, "core.DTNSim", "-b", "1", *files, overrides_path]
        seconds = time_command(command, str(working_directory))
        if not (report_path.exists() and report_path.stat().st_size):
            raise InputError(f"The ONE in {home} wrote no report")
        return seconds


def the_one(options: Options, router: str, steps: int) -> Iterator[Case]:
    """Yield the case `The ONE <router>` on `steps` seconds of workload W, if the user has The ONE."""
    if not (home := options.the_one):
        return

    def measure_run() -> float:
        path = options.scratch / "workload_w.txt"
        path.write_text(_ONE_SETTINGS.format(router=router, steps=steps, traffic=steps * 6 // 10))
        return measure_the_one(home, [path.absolute()], options.scratch)

    yield Case(f"The ONE {router}", measure_run, own_process=True)


def pons(options: Options, router: str, steps: int) -> Iterator[Case]:
    """Yield the case `PONS <router>` on `steps` seconds of workload W, if the user has PONS."""
    if not (python := options.pons):
        return

    def measure_run() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            script = _PONS_SCRIPT.format(router=router, steps=steps, traffic=steps * 6 // 10)
            return time_command([python, "-c", script], scratch)

    yield Case(f"PONS {router}", measure_run, own_process=True)
