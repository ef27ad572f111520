"""The built-in policies by name. A policy's module is imported only when that policy is requested."""

import importlib

from mobinet_env.errors import make_unknown_name_error
from mobinet_env.policy import Policy

# Name -> "module:class", relative to this package.
POLICIES = {
    "oracle": "routers.dtn.oracle:Oracle",
    "direct": "routers.dtn.direct:Direct",
    "random": "routers.dtn.random:Random",
    "utility": "routers.dtn.utility:Utility",
    "utility-tuned": "routers.dtn.utility:TunedUtility",
    "seek-focus": "routers.dtn.seek_focus:SeekFocus",
    "first-contact": "routers.dtn.first_contact:FirstContact",
    "epidemic": "routers.dtn.epidemic:Epidemic",
    "spray-wait": "routers.dtn.spray_wait:SprayWait",
    "spray-focus": "routers.dtn.spray_focus:SprayFocus",
    "prophet": "routers.dtn.prophet:Prophet",
    "prophet-v1": "routers.dtn.prophet:ProphetV1",
    "prophet-v2": "routers.dtn.prophet:ProphetV2",
    "maxprop": "routers.dtn.maxprop:MaxProp",
    "geographic": "routers.dtn.geographic:Geographic",
    "drl-cl": "dqn.policy:DrlCl",
    "drl-motion": "motion.policy:DrlMotion",
    "drl-spray": "motion.spray:DrlSpray",
    "distance-vector": "routers.manet.distance_vector:DistanceVector",
    "on-demand": "routers.manet.on_demand:OnDemand",
    "q-routing": "routers.manet.q_routing:QRouting",
    "mq-routing": "routers.manet.q_routing:MqRouting",
    "lq-routing": "routers.manet.lq_routing:LqRouting",
    "mc-routing": "routers.manet.mc_routing:McRouting",
    "sample": "routers.manet.sample:Sample",
    "snl-q": "routers.manet.sample:SnlQ",
    "reputation-mc": "routers.manet.reputation_mc:ReputationMc",
    "selfish-gradient": "routers.manet.selfish_gradient:SelfishGradient",
    "selfish-informed": "routers.manet.selfish_gradient:SelfishInformed",
    "energy-mc": "routers.manet.energy_mc:EnergyMc",
}
# A model's kind -> the policy that runs it, when a model file is given in place of a name.
MODEL_KINDS = {"q": "drl-cl", "delay": "drl-motion", "spray": "drl-spray"}


def load_builtin_policy(name: str) -> type[Policy]:
    """Import and return the class of the policy `name`, a key of `POLICIES`."""
    if name not in POLICIES:
        raise make_unknown_name_error("policy", name, POLICIES)
    module_name, _, class_name = POLICIES[name].partition(":")
    return getattr(importlib.import_module(f"mobinet_agents.{module_name}"), class_name)


def load_model_policy(kind: str) -> type[Policy]:
    """Import and return the class of the policy that runs models of `kind`, a key of `MODEL_KINDS`."""
    if kind not in MODEL_KINDS:
        raise make_unknown_name_error("kind of model", kind, MODEL_KINDS)
    return load_builtin_policy(MODEL_KINDS[kind])
