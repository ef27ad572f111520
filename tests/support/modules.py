"""Users' modules that tests write."""

import importlib
import sys


def unload_modules(directory):
    """Remove the modules under `directory` from `sys.modules`, as if a new process had started."""
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(directory)):
            del sys.modules[name]
    importlib.invalidate_caches()
