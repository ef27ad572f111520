"""The CSV files of `mobinet run --packets` and `--events`."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mobinet_env import Result, Scenario
from mobinet_env.compiled.arrays import Array
from mobinet_env.files import write_output
from mobinet_experiments.tables import escape_spreadsheet_text

if TYPE_CHECKING:
    from pandas import DataFrame

_PACKET_COLUMNS = "policy,run,id,source,destination,created,delivered,forwards,transmissions"
PACKET_HEADER = f"{_PACKET_COLUMNS},status,bytes"
EVENT_HEADER = "time,event,packet,node,peer,cause,bytes,hops,policy,run"


class RunTables:
    """Appends each run's rows to the requested files, which appear when `stack` closes without an error."""

    def __init__(
        self,
        scenario: Scenario,
        stack: ExitStack,
        *,
        packets_path: Path | None,
        events_path: Path | None,
        overwrite: bool,
    ) -> None:
        self._node_ids, self._origin = scenario.node_ids, scenario.origin

        def open_table(path: Path, *headers: str) -> TextIO:
            replaceable = [f"{header}\n".encode() for header in headers]
            temporary_path = stack.enter_context(write_output(path, overwrite=overwrite, headers=replaceable))
            file = stack.enter_context(temporary_path.open("w", newline="", encoding="utf-8"))
            file.write(f"{headers[0]}\n")
            return file

        self._packets_file = packets_path and open_table(packets_path, PACKET_HEADER, _PACKET_COLUMNS)
        self._events_file = events_path and open_table(events_path, EVENT_HEADER)

    def write_packets(self, spec: str, run_index: int, result: Result) -> None:
        if self._packets_file:
            _append_rows(self._packets_file, result.get_packet_table(), PACKET_HEADER, spec, run_index)

    def get_event_writer(self, spec: str, run_index: int) -> Callable[[Array], None] | None:
        """Return the `on_events` callback of one run, or None if no event file was requested."""
        if not self._events_file:
            return None
        return functools.partial(self._write_events, self._events_file, spec, run_index)

    def _write_events(self, file: TextIO, spec: str, run_index: int, events: Array) -> None:
        from mobinet_env.tables import create_event_table  # It imports pandas.

        _append_rows(file, create_event_table(events, self._node_ids, self._origin), EVENT_HEADER, spec, run_index)


def _append_rows(file: TextIO, table: DataFrame, header: str, spec: str, run_index: int) -> None:
    rows = table.assign(policy=escape_spreadsheet_text(spec), run=run_index)[header.split(",")]
    for name in rows.select_dtypes("category"):
        rows[name] = rows[name].cat.rename_categories(escape_spreadsheet_text)
    rows.to_csv(file, header=False, index=False, lineterminator="\n", float_format="%.16g")
