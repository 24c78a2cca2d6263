"""`dynallm.list`."""

from typing import Any

from dynallm.agents import agent_named, agent_names
from dynallm.errors import UserError
from dynallm.worlds import catalogue


def listing() -> dict[str, list[dict[str, Any]]]:
    """Returns the catalogue's worlds and the agents, with their descriptions' names and their options."""
    return {
        "worlds": [
            {"name": name, "summary": file.summary, "descriptions": [*file.descriptions]}
            for name, file in catalogue().items()
        ],
        "agents": [_entry(name) for name in agent_names()],
    }


def _entry(name: str) -> dict[str, Any]:
    try:
        agent = agent_named(name)
    except UserError as error:  # Another package's fault must not hide the rest of the list.
        return {"name": name, "summary": str(error), "model": None, "options": {}}
    own = {key: value for key, value in agent.defaults.items() if key in agent.options.model_fields}
    options = agent.options.model_construct(**own).model_dump(mode="json")
    return {"name": name, "summary": agent.summary, "model": agent.defaults.get("model"), "options": options}
