"""The disk cache of compiled kernels. Each file is named after MobiNet's sources and carries a checksum."""

import contextlib
import functools
import hashlib
import importlib.util
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_path

from mobinet_env.files import write_atomically

# In import order: a kernel can depend only on its own package and on those before it.
CACHED_PACKAGES = ["mobinet_env", "mobinet_agents", "mobinet_experiments"]
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):
    """A file that is missing, damaged or unwritable costs one compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._source_digest = compute_source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._get_path(signature, context).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(payload).digest():
            return None
        context.refresh()
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # The code holds addresses of this process.
            return
        payload, path = dumps(result._reduce()), self._get_path(signature, result.target_context)
        with contextlib.suppress(OSError), write_atomically(path) as temporary_path:
            temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)

    def _get_path(self, signature: Any, context: Any) -> Path:
        config: Any = numba.config
        target = (context.codegen().magic_tuple(), config.BOUNDSCHECK, config.OPT, numba.__version__, sys.version)
        arguments = [str(argument) for argument in getattr(signature, "args", signature)]
        key = hashlib.sha256(repr((arguments, target)).encode()).hexdigest()[:16]
        directory = Path(config.CACHE_DIR or user_cache_path("mobinet"), "kernels", self._source_digest)
        return directory / f"{self._name}-{key}.bin"


def compute_source_digest(module: str) -> str:
    """Return a hash of every source file that a kernel in `module` can depend on."""
    packages = CACHED_PACKAGES[: CACHED_PACKAGES.index(module.partition(".")[0]) + 1]
    return hashlib.sha256(b"".join(map(_hash_package, packages))).hexdigest()[:16]


@functools.cache
def _hash_package(package: str) -> bytes:
    spec: Any = importlib.util.find_spec(package)
    root, digest = Path(spec.origin).parent, hashlib.sha256()
    for path in sorted(root.rglob("[!.]*.py")):
        digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.digest()
