"""Opening a text file that may be compressed, with a progress bar if it is large."""

import bz2
import gzip
import io
import itertools
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from mobinet_env.errors import InputError

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
METADATA_FILE = re.compile(r"(?i)(?:^|/)(?:[._]|readme|licen[cs]e)")  # In an archive or a directory.
MAX_COMPRESSION_RATIO = 200
_BLOCK_BYTES = 1 << 25  # The ratio is checked for each block, before any of it is parsed.
_PROGRESS_BAR_BYTES = 10_000_000


def format_location(name: object, line: int) -> str:
    """Return `FILE, line N`. A Parquet file is counted in rows, and a GPX file in track points."""
    unit = {".parquet": "row", ".gpx": "point"}.get(Path(str(name)).suffix.lower(), "line")
    return f"{name}, {unit} {line}"


def make_line_error(name: object, line: int, cause: str) -> InputError:
    return InputError(f"{format_location(name, line)}: {cause}")


def quote_text(text: str) -> str:
    """Quote text from a file for an error message, truncated to 60 characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in (*COMPRESSIONS, ".zip") else path


@contextmanager
def open_stream(path: Path, is_partial_read: bool = False) -> Iterator[IO[bytes]]:
    """Yield the file's uncompressed bytes. With `is_partial_read`, there is no progress bar and no read-ahead."""
    try:
        with ExitStack() as stack:
            stream: Any = (file := stack.enter_context(path.open("rb")))
            if not is_partial_read and sys.stderr.isatty() and (size := path.stat().st_size) >= _PROGRESS_BAR_BYTES:
                from rich import console, markup, progress

                display: Any = {"description": markup.escape(path.name), "console": console.Console(stderr=True)}
                stream = stack.enter_context(progress.wrap_file(file, size, transient=True, **display))
            if decompress := (COMPRESSIONS | {".zip": _open_zip_member}).get(path.suffix.lower()):
                stream = stack.enter_context(decompress(stream))
                stream = stream if is_partial_read else io.BufferedReader(_RatioLimitedStream(stream, file), 1 << 16)
            yield stream
    except EOFError:
        raise InputError(f"{path}: the file is cut off after {path.stat().st_size} bytes") from None
    except (OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_lines(path: Path) -> Iterator[str]:
    """Return an iterator over the lines, each with its line ending as a newline."""

    def read_blocks() -> Iterator[list[str]]:
        with open_stream(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "backslashreplace") as text:
            yield from iter(lambda: text.readlines(1 << 16), [])

    return itertools.chain.from_iterable(read_blocks())


def read_content_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and stripped text of every line that is neither empty nor a comment."""
    for number, line in enumerate(read_lines(path), 1):
        if (text := line.strip()) and text[0] != "#":
            yield number, text


def read_head(path: Path, line_count: int = 200) -> list[str]:
    """Return the first lines, without their line endings."""
    with open_stream(path, is_partial_read=True) as stream:
        text = stream.read(1 << 18).decode("utf-8-sig", errors="backslashreplace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as that, unpack a tar, or keep a compression's suffix")
    if not text.strip():
        raise InputError(f"{path} is empty")
    return [line.rstrip("\n") for line in itertools.islice(io.StringIO(text, newline=None), line_count)]


def _open_zip_member(file: IO[bytes]) -> IO[bytes]:
    try:
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if not name.endswith("/") and not METADATA_FILE.search(name)]
        if len(names) != 1:
            raise OSError(f"expected one data file, found {len(names)}; unpack it, and name a file or the directory")
        return archive.open(names[0])
    except (RuntimeError, ValueError) as error:  # Encryption, an unsupported method, or a damaged directory.
        raise OSError(error) from None


class _RatioLimitedStream(io.RawIOBase):
    def __init__(self, stream: IO[bytes], compressed_file: IO[bytes]) -> None:
        self._stream, self._file, self._block = stream, compressed_file, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if byte_count := self._block.readinto(buffer):
            return byte_count
        offset, data = self._file.tell(), self._stream.read(_BLOCK_BYTES)
        if len(data) == _BLOCK_BYTES > MAX_COMPRESSION_RATIO * (self._file.tell() - offset):
            raise OSError(f"it unpacks past the limit of {MAX_COMPRESSION_RATIO} times its size; unpack it yourself")
        self._block = io.BytesIO(data)
        return self._block.readinto(buffer)
