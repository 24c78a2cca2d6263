"""Language models: the protocol, its back ends, the answer cache and the bill."""

from dynallm.lm.protocol import Answer, Choice, Completion, Embedding, LanguageModel, Question

__all__ = ["Answer", "Choice", "Completion", "Embedding", "LanguageModel", "Question"]
