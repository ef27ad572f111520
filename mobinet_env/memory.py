"""Refusing work that would not fit, before the system has to kill it."""

from mobinet_env.errors import InputError

_UNCHECKED_BYTES = 50e6  # Bytes.


def require_memory(size: float, description: str) -> None:
    """Raise an `InputError` unless `size` more bytes are free."""
    if size > _UNCHECKED_BYTES:
        import psutil

        if size > (free := psutil.virtual_memory().available):
            raise InputError(
                f"{description} would need {size / 1e9:,.1f} GB of memory, and {free / 1e9:.1f} GB are free"
            )
