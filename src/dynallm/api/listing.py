"""`dynallm.list`."""

from typing import Any

from dynallm.agents import AGENTS
from dynallm.worlds import catalogue


def listing() -> dict[str, list[dict[str, Any]]]:
    """Returns the catalogue's worlds and the agents, with their descriptions' names and their options."""
    return {
        "worlds": [
            {"name": name, "summary": file.summary, "descriptions": [*file.descriptions]}
            for name, file in catalogue().items()
        ],
        "agents": [
            {
                "name": name,
                "summary": agent.summary,
                "model": agent.defaults.get("model"),
                "options": agent.options().model_dump(mode="json"),
            }
            for name, agent in AGENTS.items()
        ],
    }
