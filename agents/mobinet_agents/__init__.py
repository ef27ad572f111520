"""Forwarding policies and their learners."""

from mobinet_agents.catalog import POLICIES
from mobinet_agents.registry import make_policy

__all__ = ["POLICIES", "make_policy"]
