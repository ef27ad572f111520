"""Arrays with JSON metadata, as a safetensors file that carries a format version and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import InputError
from mobinet_env.files import write_atomically


def compute_checksum(arrays: Mapping[str, Array], metadata: Mapping[str, Any]) -> str:
    """Return the SHA-256 of the arrays' names, shapes and bytes and of `metadata`, in hexadecimal."""
    checksum = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name in sorted(arrays):
        checksum.update(f"{name}{arrays[name].shape}".encode())
        checksum.update(np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8).data)
    return checksum.hexdigest()


def write_archive(path: Path, kind: str, version: int, arrays: Mapping[str, Array], metadata: dict[str, Any]) -> None:
    """Write `arrays` and `metadata` atomically, as format `kind` ("model" or "checkpoint") in `version`."""
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    metadata = json.loads(json.dumps(metadata))
    header = {"format": kind, "version": version, "sha256": compute_checksum(arrays, metadata), "metadata": metadata}
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(arrays, {"mobinet": json.dumps(header)}))


def read_archive(path: Path, kind: str, max_version: int) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the arrays and the metadata of a file of format `kind`, whose version is at most `max_version`."""
    if not path.is_file():
        raise InputError(f"{path}: no such {kind} file")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["mobinet"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["format"] != kind:
            raise InputError(f"{path}: expected a {kind} file, found a {header['format']} file")
        if header["version"] > max_version:
            raise InputError(f"{path} has format version {header['version']}, which needs a newer MobiNet")
        if header["sha256"] != compute_checksum(arrays, header["metadata"]):
            raise InputError(f"{path} is damaged: its checksum does not match")
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged, or is not a MobiNet {kind} ({error})") from None
    return arrays, header["metadata"]
