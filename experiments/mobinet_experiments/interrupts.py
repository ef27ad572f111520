"""Ctrl-C handling. LLVM can delay a `KeyboardInterrupt` for seconds, and its callbacks swallow the exception."""

import os
import signal
import socket
import sys
import threading
import time
from typing import Any

EXIT_STATUS = 130
_GRACE_SECONDS = 1.0  # For cleanup. All files are written atomically, so a kill corrupts none.
_SHOW_CURSOR = b"\x1b[?25h\n"  # A progress bar hides it.
received = threading.Event()


def install_handler() -> None:
    """Make the process exit soon after SIGINT, even if its main thread swallows the `KeyboardInterrupt`."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return  # A shell starts background jobs with SIGINT ignored.
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)
    signal.signal(signal.SIGINT, _handle_signal)
    threading.Thread(target=_exit_after_signal, args=(reader,), daemon=True).start()


def _handle_signal(*_: Any) -> None:
    received.set()
    sys.unraisablehook = lambda _: None
    raise KeyboardInterrupt


def _exit_after_signal(reader: socket.socket) -> None:
    while signal.SIGINT not in reader.recv(64):
        pass
    time.sleep(_GRACE_SECONDS)
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR)
    os._exit(EXIT_STATUS)
