"""The named agents: each a short composition of a learner and roles."""

from dynallm.agents.agent import Agent, Learner, Start
from dynallm.agents.registry import AGENTS

__all__ = ["AGENTS", "Agent", "Learner", "Start"]
