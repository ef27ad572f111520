"""Imports run one way, from experiments to agents to the environment, and no module is part of a cycle."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import mobinet_agents
import mobinet_env
import mobinet_experiments

SOURCES = {
    ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for root in (Path(package.__file__).parent for package in (mobinet_env, mobinet_agents, mobinet_experiments))
    for path in root.rglob("*.py")
}


def list_imports(module):
    """Yield every module that `module` imports, inside functions and type-checking blocks too."""
    for node in ast.walk(ast.parse(SOURCES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else node.module for name in names)


IMPORTS = {module: set(list_imports(module)) for module in SOURCES}
POLICY_LAYERS = ["mobinet_env.policy", "mobinet_env.simulation", "mobinet_env.features", "mobinet_env.views"]


def is_inside(module, package):
    return f"{module}.".startswith(f"{package}.")


@pytest.mark.parametrize(
    ("layer", "forbidden"),
    [
        ("mobinet_env", ["mobinet_agents", "mobinet_experiments", "torch"]),
        ("mobinet_agents", ["mobinet_experiments"]),
        ("mobinet_env.compiled", ["mobinet_env.engine", "mobinet_env.scenario", *POLICY_LAYERS]),
        ("mobinet_env.mobility", ["mobinet_env.engine", "mobinet_env.scenario", *POLICY_LAYERS]),
        ("mobinet_env.traces", POLICY_LAYERS),
        ("mobinet_env.scenario", ["mobinet_env.engine", *POLICY_LAYERS]),
        ("mobinet_env.engine", POLICY_LAYERS[1:]),
        ("mobinet_env.beacons", POLICY_LAYERS),
        ("mobinet_env.features", ["mobinet_env.simulation", "mobinet_env.views"]),
    ],
)
def test_layer_imports_only_lower_layers(layer, forbidden):
    edges = [(module, name) for module in SOURCES if is_inside(module, layer) for name in IMPORTS[module]]
    assert edges
    assert [edge for edge in edges if any(is_inside(edge[1], package) for package in forbidden)] == []


def test_there_is_no_import_cycle():
    graph = {module: names & SOURCES.keys() for module, names in IMPORTS.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_loading_every_policy_imports_no_heavy_library():
    code = (
        "import sys, mobinet_agents as agents, mobinet_experiments.commands.run, mobinet_experiments.commands.listing\n"
        "for name in agents.POLICIES: agents.make_policy(name)\n"
        "print(*{'torch', 'matplotlib', 'pandas'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
