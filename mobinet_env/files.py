"""File output: atomic writes, the guard that protects users' files, and directory locks."""

import hashlib
import os
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from mobinet_env.errors import InputError

LOCK_FILE_NAME = ".mobinet.lock"


@contextmanager
def write_output(path: str | Path, *, overwrite: bool = False, headers: Iterable[bytes] = ()) -> Iterator[Path]:
    """Write a file at a path that the user chose: `write_atomically`, guarded by `check_output`.

    The file's checksum is recorded in the user's cache directory, so that a later call may replace it for as long as
    it is unmodified.

    Args:
        path: The output file. Missing parent directories are created, and a symbolic link is followed.
        overwrite: Replace an existing file, whatever it contains.
        headers: As for `check_output`.

    Yields:
        A temporary path with the same suffix. Write to it, and close it, inside the block.
    """
    path, headers = Path(path), tuple(headers)
    check_output(path, overwrite=overwrite, headers=headers)
    target = path.resolve() if path.is_symlink() else path
    with write_atomically(target) as temporary_path:
        yield temporary_path
        check_output(path, overwrite=overwrite, headers=headers)  # The file may have been created in the meantime.
        with suppress(OSError):  # Without a writable cache directory, the next write needs `overwrite`.
            record_path = _get_record_path(path)
            record_path.parent.mkdir(parents=True, exist_ok=True)
            with record_path.open("a", encoding="ascii") as record:
                print(compute_file_digest(temporary_path), file=record)


def check_output(path: str | Path, *, overwrite: bool = False, headers: Iterable[bytes] = ()) -> None:
    """Raise `InputError` unless `write_output` may write `path`. Call it before a long computation.

    An existing file may be replaced if it is empty, or if `write_output` wrote exactly its content at this path.

    Args:
        path: The output file.
        overwrite: Allow any regular file to be replaced.
        headers: Also allow a file that starts with one of these, such as a table's header line with its newline.
    """
    path = Path(path)
    parent = next(directory for directory in path.resolve().parents if directory.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"cannot write {path}: {parent} is not a writable directory")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"cannot write {path}: it exists and is not a regular file")
    if overwrite or path.stat().st_size == 0:
        return
    headers = tuple(headers)
    with path.open("rb") as file:
        if file.read(max(map(len, headers), default=0)).startswith(headers):
            return
    with suppress(OSError):
        if compute_file_digest(path).encode() in _get_record_path(path).read_bytes().split():
            return
    raise InputError(f"{path} exists and is not MobiNet's unmodified output; choose another path, or pass --overwrite")


def compute_file_digest(path: str | Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_record_path(output_path: Path) -> Path:
    """Return the file that lists the digests of the contents written to `output_path`."""
    return user_cache_path("mobinet") / "outputs" / hashlib.sha256(bytes(output_path.resolve())).hexdigest()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` only if the block finishes.

    There is no guard: use it for files in a directory that MobiNet manages, and `write_output` for all others.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        with name_write_errors(path, temporary_path):
            yield temporary_path
            with temporary_path.open("rb+") as written:
                os.fsync(written.fileno())
            temporary_path.replace(path)
    finally:
        with suppress(OSError):  # It was renamed, or never created.
            temporary_path.unlink()


@contextmanager
def name_write_errors(path: Path, temporary_path: Path | None = None) -> Iterator[None]:
    """Set `path` as the file name of an `OSError` that names no file, or only `temporary_path`."""
    try:
        yield
    except OSError as error:
        if error.errno and str(error.filename) in ("None", str(temporary_path)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock on `directory`, waiting for any other holder. It is released if the process dies."""
    import filelock  # It imports asyncio, which most commands do not need.

    directory.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(directory / LOCK_FILE_NAME)
    try:
        acquired_lock = lock.acquire(blocking=False)
    except filelock.Timeout:
        print(f"mobinet: waiting for another process to release its lock on {directory}", file=sys.stderr)
        acquired_lock = lock.acquire()
    with acquired_lock:
        yield
