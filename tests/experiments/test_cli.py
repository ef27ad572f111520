"""Dispatch of the `mobinet` command."""

import subprocess
import sys

import pytest

from mobinet_experiments.cli import COMMANDS


def test_help_lists_every_command_without_importing_the_simulator():
    command = [sys.executable, "-X", "importtime", "-m", "mobinet_experiments", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in process.stdout for name in COMMANDS)
    assert "typer" in process.stderr
    assert "numpy" not in process.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_command_has_its_own_help(mobinet, name):
    status, output, _ = mobinet(f"{name} --help")
    assert status == 0
    assert f"mobinet {name}" in output


def test_misspelt_command_is_one_error_line(mobinet):
    status, _, (error,) = mobinet("swep")
    assert status == 2
    assert "'sweep'" in error
