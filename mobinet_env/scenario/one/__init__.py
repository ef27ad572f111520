"""Settings files of The ONE (Keränen, Ott and Kärkkäinen, 2009), translated into scenarios. See docs/the-one.md."""

from pathlib import Path

from mobinet_env.scenario.one.settings import SettingsError
from mobinet_env.scenario.one.translation import OneRun, load_one_settings

__all__ = ["OneRun", "SettingsError", "is_settings_file", "load_one_settings"]


def is_settings_file(name: object) -> bool:
    """Return whether a scenario argument names a settings file of The ONE, judged by its suffix."""
    return isinstance(name, str | Path) and Path(name).suffix.lower() in (".txt", ".cfg", ".conf", ".properties")
