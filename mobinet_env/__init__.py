"""MobiNet's world: mobile networks in which each packet picks its next hop from local knowledge."""

from mobinet_env.batch import Batch, Step
from mobinet_env.contacts import find_contacts
from mobinet_env.errors import InputError
from mobinet_env.features import FEATURE_SETS, FeatureSet
from mobinet_env.features.functions import Feature
from mobinet_env.metrics import summarize
from mobinet_env.policy import Needs, Network, Policy
from mobinet_env.result import Result
from mobinet_env.scenario import SCENARIOS, NodeGroup, Radio, Scenario, make_scenario
from mobinet_env.scenario.messages import Message
from mobinet_env.simulation import Simulation, simulate
from mobinet_env.traces import Trace, load_trace
from mobinet_env.version import __version__
from mobinet_env.views.aec_env import aec_env
from mobinet_env.views.parallel_env import parallel_env

__all__ = [
    "FEATURE_SETS",
    "SCENARIOS",
    "Batch",
    "Feature",
    "FeatureSet",
    "InputError",
    "Message",
    "Needs",
    "Network",
    "NodeGroup",
    "Policy",
    "Radio",
    "Result",
    "Scenario",
    "Simulation",
    "Step",
    "Trace",
    "__version__",
    "aec_env",
    "find_contacts",
    "load_trace",
    "make_scenario",
    "parallel_env",
    "simulate",
    "summarize",
]
