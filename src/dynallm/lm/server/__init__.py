"""A model on any OpenAI-compatible server."""

from dynallm.lm.server.model import ServerModel

__all__ = ["ServerModel"]
