"""A report's directory: its manifest, and the replacement of one report by another without loss."""

import itertools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mobinet_env import InputError
from mobinet_env.files import check_output, lock_directory, write_output

MANIFEST_NAME = "report.json"
FORMAT_VERSION = 1
ARCHIVE_NAME = "earlier"


def read_manifest(path: Path) -> dict[str, Any]:
    """Return a report's `title`, `notice`, digest of `runs`, names of `files`, and `verdicts`."""
    try:
        manifest = json.loads(path.read_bytes())
        version = int(manifest["format"])
        content = {key: manifest[key] for key in ("title", "notice", "runs", "verdicts")}
        content["files"] = list(map(str, manifest["files"]))
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is not a valid report manifest; remove it, and repeat the command") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, which needs a newer MobiNet")
    return content


def check_report_files(directory: Path, names: Iterable[str], overwrite: bool = False) -> None:
    """Raise `InputError` if a report with these file names would replace a file that is not the current report's."""
    current_names = _list_report_files(directory)
    for name in names:
        if name not in current_names:
            check_output(directory / name, overwrite=overwrite)


def write_report_files(
    directory: Path, files: Mapping[str, bytes], manifest: Mapping[str, Any], overwrite: bool = False
) -> None:
    """Write `files`, by name, and a manifest that lists them.

    If any file of the current report would change or become obsolete, that whole report first moves to `earlier/N`.
    """
    manifest_text = json.dumps({"format": FORMAT_VERSION, **manifest, "files": list(files)}, indent=1)
    files = {MANIFEST_NAME: manifest_text.encode(), **files}  # First, so that it lists all files after a kill.
    with lock_directory(directory):  # Otherwise two processes could mix the files of two reports.
        check_report_files(directory, files, overwrite)
        current_paths = [directory / name for name in _list_report_files(directory)]
        if any(path.read_bytes() != files.get(path.name) for path in current_paths):
            _move_to_archive(directory, current_paths)
            current_paths = []
        for name, content in files.items():
            if directory / name not in current_paths:
                with write_output(directory / name, overwrite=overwrite) as temporary_path:
                    temporary_path.write_bytes(content)


def _list_report_files(directory: Path) -> list[str]:
    """Return the names of the current report's existing files, with the manifest last."""
    if not (directory / MANIFEST_NAME).exists():
        return []
    listed_names = set(read_manifest(directory / MANIFEST_NAME)["files"]) - {MANIFEST_NAME}
    return [*(path.name for path in directory.iterdir() if path.name in listed_names and path.is_file()), MANIFEST_NAME]


def _move_to_archive(directory: Path, paths: Iterable[Path]) -> None:
    candidates = (directory / ARCHIVE_NAME / str(number) for number in itertools.count(1))
    archive_directory = next(candidate for candidate in candidates if not candidate.exists())
    archive_directory.mkdir(parents=True)
    for path in paths:
        path.move_into(archive_directory)
