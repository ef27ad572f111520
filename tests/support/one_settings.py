"""Small settings files of The ONE for tests."""

from mobinet_env.scenario.one import load_one_settings

# Three stationary hosts within range of each other, and no messages.
BASE_SETTINGS = """\
Scenario.name = test
Scenario.simulateConnections = true
Scenario.updateInterval = 1
Scenario.endTime = 100
Scenario.nrofHostGroups = 1
radio.type = SimpleBroadcastInterface
radio.transmitSpeed = 1k
radio.transmitRange = 10
Group.groupID = n
Group.nrofHosts = 3
Group.router = DirectDeliveryRouter
Group.nrofInterfaces = 1
Group.interface1 = radio
Group.movementModel = StationaryMovement
Group.nodeLocation = 5, 5
MovementModel.worldSize = 100, 100
Events.nrof = 1
Report.nrofReports = 1
Report.report1 = MessageStatsReport
Report.reportDir = reports
"""
GENERATOR = """\
Events1.class = MessageEventGenerator
Events1.interval = 25, 35
Events1.size = 500k, 1M
Events1.hosts = 0, 3
Events1.prefix = M
"""
LISTED_LINKS = "Scenario.simulateConnections = false\nEvents1.filePath = events.txt\n"


def write_settings(directory, text, **files):
    """Write `BASE_SETTINGS` as the defaults, `text` as settings.txt, and each keyword `a_b` as the file a.b."""
    files |= {"default_settings_txt": BASE_SETTINGS, "settings_txt": text}
    for name, content in files.items():
        (directory / ".".join(name.rsplit("_", 1))).write_text(content)
    return directory / "settings.txt"


def load_settings(directory, text, **files):
    return load_one_settings(write_settings(directory, text, **files), directory=directory)
