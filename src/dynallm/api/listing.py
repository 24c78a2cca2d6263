"""`dynallm.list`."""

from typing import Any

from dynallm.agents import agent_named, agent_names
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
                "options": {
                    key: agent.defaults.get(key, field.default) for key, field in agent.options.model_fields.items()
                },
            }
            for name, agent in ((name, agent_named(name)) for name in agent_names())
        ],
    }
