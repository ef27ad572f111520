import os
import re
import sys

import pytest

from mobinet_experiments.cli import main

pytest_plugins = ["support.trace_fixtures", "support.view_fixtures"]
# CI has every extra and a browser. It may lack only the data that cannot be shipped.
EXPECTED_SKIP = re.compile("data set is not available")


@pytest.fixture(autouse=True, scope="session")
def isolate_output_records(tmp_path_factory):
    """Keep the checksums of written files out of the user's cache directory."""
    with pytest.MonkeyPatch.context() as patch:
        directory = tmp_path_factory.mktemp("cache")
        patch.setattr("mobinet_env.files.user_cache_path", lambda name: directory)
        yield


@pytest.fixture
def mobinet(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty directory, and return its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line):
        with pytest.raises(SystemExit) as exit_info:
            main(line.split())
        out, errors = capsys.readouterr()
        return exit_info.value.code or 0, out, [line for line in errors.splitlines() if "compiling kernels" not in line]

    return run


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return fail_unexpected_skip((yield))


def fail_unexpected_skip(report):
    """In CI, a skip is a failure unless its reason is in `EXPECTED_SKIP`."""
    if os.environ.get("CI") and report.skipped and not EXPECTED_SKIP.search(str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"unexpected skip: {report.longrepr}"
    return report
